#pragma once

#include "client/commands/server_flags.h"

namespace exec_server::client {

// The command line of `fetch`, as typed.
struct FetchOptions {
  enum class DataForm { text, raw, binary, json };
  struct Data {
    DataForm form = DataForm::text;
    std::string argument;
  };

  void add_flags(Flags& flags);

  ClientOptions server;
  std::string url;
  std::string method;
  std::string user_agent = "exec-server/" EXEC_SERVER_VERSION;
  std::string user;  // NAME:PASSWORD
  std::vector<std::string> headers;
  std::vector<Data> data;
  std::string output;
  Duration max_time{};
  bool includes_head = false;
  bool is_head_only = false;
  bool follows_redirects = false;
  bool decompresses = false;
  bool fails_on_status = false;
  bool is_unbuffered = false;  // as it is anyway
  bool hides_progress = false;
  bool is_silent = false;
  bool shows_errors = false;
};

}  // namespace exec_server::client
