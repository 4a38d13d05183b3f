#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/clock.h"

namespace exec_server::client {

// The command line of `fetch`, as typed. A duration of zero means that none was given.
struct FetchOptions {
  enum class DataForm { text, raw, binary, json, urlencoded, field, literal_field };
  struct Data {
    DataForm form = DataForm::text;
    std::string argument;
  };

  std::string url;
  std::string method;
  std::string user_agent = "exec-server/" EXEC_SERVER_VERSION;
  std::string user;  // NAME:PASSWORD
  std::string range;
  std::vector<std::string> headers;
  std::vector<std::string> cookies;
  std::vector<Data> data;
  std::vector<Data> fields;  // of a multipart form
  std::string upload_file;
  bool sends_data_as_query = false;
  bool is_head_only = false;
  bool follows_redirects = false;
  bool decompresses = false;

  Duration max_time{};
  Duration connect_timeout{};
  std::size_t retries = 0;
  Duration retry_delay{};
  Duration retry_max_time{};
  bool retries_refused_connections = false;
  bool retries_all_errors = false;

  std::string output;
  std::string header_output;
  std::string write_out;
  bool uses_remote_name = false;
  bool includes_head = false;
  bool fails_on_status = false;
  bool fails_with_body = false;
  bool is_verbose = false;
  bool is_unbuffered = false;  // as it is anyway
  bool hides_progress = false;
  bool is_silent = false;
  bool shows_errors = false;
};

}  // namespace exec_server::client
