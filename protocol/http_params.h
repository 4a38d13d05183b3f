#pragma once

#include <optional>
#include <vector>

#include "protocol/jsonrpc.h"
#include "protocol/request.h"

// Reading the params of http/request. It takes two steps, because the reference reports the
// session's state after a wrong shape but before a wrong value.
namespace exec_server {

// What a call asks for beyond the HTTP request itself.
struct CallOptions {
  bool has_request_id() const { return is_streamed || is_upload; }

  bool is_streamed = false;  // the response
  bool is_upload = false;    // the request is streamed
  std::optional<std::uint64_t> content_length;
  std::string request_id;
  std::optional<std::uint64_t> timeout_ms;
  std::optional<std::uint64_t> idle_timeout_ms;
  std::optional<std::uint64_t> connect_timeout_ms;
  std::optional<std::uint64_t> window_bytes;
};

// Params of the right shape. Views the document that they were read from.
struct HttpParams {
  struct RawHeader {
    std::string_view name;
    std::string_view value;
    std::optional<std::string_view> variable;
    bool is_latin1 = false;
  };

  std::string_view method;
  std::string_view url;
  std::vector<RawHeader> headers;
  Buffer body;
  bool follows_redirects = true;
  bool keeps_path = false;
  bool keeps_spellings = false;
  bool decompress = true;
  RequestKind kind = RequestKind::ordinary;
  CallOptions options;
};

Result<HttpParams> read_http_params(const JsonValue* params, Dialect dialect);

// The request views `params.body`, whose bytes stay in place when the buffer is moved.
Result<Request> make_request(const HttpParams& params);

// An absolute http or https URL, from a client.
Result<Url> read_url(std::string_view text);

// Whether `message` is an http/request with streamResponse, valid or not.
bool asks_for_stream(const Message& message);

}  // namespace exec_server
