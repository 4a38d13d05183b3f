#pragma once

#include "client/commands/server_flags.h"

namespace exec_server::client {

// The numbers below 100 are curl's.
enum class FetchStatus {
  success = 0,
  unsupported_scheme = 1,
  usage = kUsageStatus,
  bad_url = 3,
  dns = 6,
  connect = 7,
  weird_reply = 8,
  partial_body = 18,
  http_error = 22,
  write_error = 23,
  read_error = 26,
  timeout = 28,
  tls_handshake = 35,
  too_many_redirects = 47,
  empty_reply = 52,
  tls_certificate = 60,
  bad_encoding = 61,
  too_large = 63,
  proxy = 97,
  denied = 120,
  no_server = 121,
  other = 122,
};

struct FetchFailure {
  static FetchFailure from(const Error& error);

  FetchStatus status = FetchStatus::other;
  std::string message;
};

// The command line of `fetch`, as typed.
struct FetchOptions {
  enum class DataForm { text, raw, binary, json };
  struct Data {
    DataForm form = DataForm::text;
    std::string argument;
  };

  void add_flags(Flags& flags);
  // Reads the files that the flags name, and at most `max_body_size` bytes of each.
  Result<Request, FetchFailure> make_request(std::size_t max_body_size) const;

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
