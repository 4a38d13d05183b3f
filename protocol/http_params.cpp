#include "protocol/http_params.h"

#include <fmt/core.h>

#include <array>

#include "protocol/base64.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::array<std::string_view, 8> kParamsOrder = {
    "method",         "url",       "headers",       "bodyBase64", "timeoutMs",
    "redirectPolicy", "requestId", "streamResponse"};
constexpr std::array<std::string_view, 3> kHeaderOrder = {"name", "value", "valueEnvVar"};
constexpr std::size_t kMaxMethodSize = 256;

void read_headers(Fields& fields, Dialect dialect, std::vector<HttpParams::RawHeader>& headers) {
  const JsonValue* list = fields.find("headers", JsonType::array);
  if (list == nullptr) return;
  headers.reserve(list->size);
  for (const JsonValue& entry : *list) {
    Fields header(&entry, dialect, kHeaderOrder);
    headers.push_back({header.required_text("name"), header.required_text("value"),
                       header.text("valueEnvVar"), header.boolean("latin1", false)});
    if (const auto& error = header.error()) {
      return fields.fail(fmt::format("`headers`[{}]: {}", headers.size() - 1, error->message));
    }
  }
}

bool read_follows_redirects(Fields& fields) {
  const JsonValue* policy = fields.find("redirectPolicy");
  if (policy == nullptr) return true;
  std::string_view word = policy->is(JsonType::string) ? policy->text : "";
  // The reference also takes {"stop":null}.
  if (policy->is(JsonType::object) && policy->size == 1) word = (*policy->begin()).key;
  if (word != "follow" && word != "stop") {
    fields.fail(R"(`redirectPolicy` must be "follow" or "stop")");
  }
  return word == "follow";
}

void read_upload(Fields& fields, HttpParams& params) {
  CallOptions& options = params.options;
  options.is_upload = fields.boolean("streamRequest", false);
  options.content_length = fields.number("contentLength");
  if (options.is_upload && !params.body.empty())
    fields.fail("`bodyBase64` cannot stand beside `streamRequest`");
  if (options.content_length && !options.is_upload)
    fields.fail("`contentLength` needs `streamRequest`");
  if (options.content_length > std::uint64_t{INT64_MAX})
    fields.fail("`contentLength` must be below 2^63");

  const auto upgrade = fields.text("upgrade");
  const bool is_tunnel = fields.boolean("tunnel", false);
  if (!upgrade && !is_tunnel) return;
  params.kind = is_tunnel ? RequestKind::tunnel : RequestKind::upgrade;
  if (upgrade && (*upgrade != "websocket" || is_tunnel))
    fields.fail(R"(`upgrade` must be "websocket", and cannot stand beside `tunnel`)");
  if (!options.is_upload || !options.is_streamed || options.content_length) {
    fields.fail(
        "`upgrade` and `tunnel` need `streamRequest` and `streamResponse`, and no `contentLength`");
  }
  if (params.method != (is_tunnel ? "CONNECT" : "GET"))
    fields.fail("`method` must be GET for an upgrade, and CONNECT for a tunnel");
  if (is_tunnel && !params.headers.empty()) fields.fail("a tunnel has no `headers`");
}

std::optional<Error> add_headers(const HttpParams& params, Request& request) {
  request.headers.reserve(params.headers.size());
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const HttpParams::RawHeader& header : params.headers) {
    bytes += header.name.size() + header.value.size() + header.variable.value_or("").size();
    if (++count > kMaxHeaderCount || bytes > kMaxHeaderBytes) {
      return Error{fmt::format("http/request headers pass the limit of {} headers or {}",
                               kMaxHeaderCount, format_size(kMaxHeaderBytes))};
    }
    // A bad name is not quoted: it may be a whole header line, value and all.
    if (!is_http_token(header.name)) {
      return Error{fmt::format(
          "http/request header name is invalid: `headers`[{}].name is not an HTTP token",
          count - 1)};
    }
    if (!is_header_value(header.value)) {
      return Error{
          fmt::format("http/request header value is invalid for {}: it holds a control character",
                      printable(header.name))};
    }
    std::optional<std::string> value =
        header.is_latin1 ? to_latin1(header.value) : std::string(header.value);
    if (!value) {
      return Error{fmt::format("http/request header value is invalid for {}: it is not Latin-1",
                               printable(header.name))};
    }
    std::string name = to_lower(header.name);
    // An upgrade's own are ours to write.
    if (request.kind == RequestKind::upgrade && (name == "connection" || name == "upgrade"))
      continue;
    if (name == "host" && find_header(request.headers, name) != nullptr) {
      return Error{"http/request headers name the host twice"};
    }
    if (header.variable) {
      request.secret_headers.push_back(
          {std::move(name), std::move(*value), std::string(*header.variable)});
    } else if (name != "content-length" && name != "transfer-encoding") {
      request.headers.push_back(params.keeps_spellings
                                    ? Header::spelt(header.name, std::move(*value))
                                    : Header{std::move(name), std::move(*value)});
    }
  }
  return std::nullopt;
}

void move_userinfo_to_header(Request& request) {
  Url& url = request.url;
  if (url.username.empty() && url.password.empty()) return;
  const std::string credentials = percent_decode(std::exchange(url.username, "")) + ":" +
                                  percent_decode(std::exchange(url.password, ""));
  if (find_header(request.headers, "authorization") != nullptr) return;
  request.headers.push_back({"authorization", "Basic " + to_base64(credentials)});
}

}  // namespace

Result<Url> read_url(std::string_view text) {
  if (text.size() > kMaxUrlSize) {
    return Error{"http/request url is invalid: it passes the limit of " + format_size(kMaxUrlSize)};
  }
  auto url = parse_url(text);
  if (url) return std::move(*url);
  if (url.error().other_scheme.empty()) {
    return Error{"http/request url is invalid: " + url.error().message};
  }
  return Error{"http/request only supports http and https URLs, got " +
               printable(url.error().other_scheme, 40)};
}

Result<HttpParams> read_http_params(const JsonValue* params, Dialect dialect) {
  Fields fields(params, dialect, kParamsOrder);
  HttpParams result{.method = fields.required_text("method"), .url = fields.required_text("url")};
  read_headers(fields, dialect, result.headers);
  if (const auto error = decode_base64(fields.text("bodyBase64").value_or(""), result.body)) {
    fields.fail("`bodyBase64` is invalid: " + error->message);
  }
  result.follows_redirects = read_follows_redirects(fields);
  result.keeps_path = fields.boolean("pathAsIs", false);
  result.keeps_spellings = fields.boolean("headerNamesAsIs", false);
  result.decompress = fields.boolean("decompress", true);

  CallOptions& options = result.options;
  options.timeout_ms = fields.number("timeoutMs");
  options.idle_timeout_ms = fields.number("idleTimeoutMs");
  options.window_bytes = fields.number("windowBytes");
  options.is_streamed = fields.boolean("streamResponse", false);
  options.connect_timeout_ms = fields.number("connectTimeoutMs");
  read_upload(fields, result);
  if (options.has_request_id()) {
    options.request_id = fields.required_text("requestId");
  } else {
    fields.text("requestId");  // unused, but its type is checked
  }
  if (options.request_id.size() > kMaxIdSize) {
    fields.fail("`requestId` passes the limit of " + format_size(kMaxIdSize));
  }
  if (const auto& error = fields.error()) return Error{"http/request params: " + error->message};
  return result;
}

Result<Request> make_request(const HttpParams& params) {
  if (!is_http_token(params.method) || params.method.size() > kMaxMethodSize) {
    return Error{fmt::format(
        "http/request method is invalid: it must be an HTTP token of at most {} characters",
        kMaxMethodSize)};
  }
  auto url = read_url(params.url);
  if (!url) return url.error();
  if (params.keeps_path) url->keep_path_as_written(params.url);
  Request request{.method = std::string(params.method),
                  .url = std::move(*url),
                  .body = params.body.view(),
                  .follows_redirects = params.follows_redirects,
                  .decompress = params.decompress,
                  .keeps_spellings = params.keeps_spellings,
                  .kind = params.kind};
  if (auto error = add_headers(params, request)) return std::move(*error);
  if (request.kind == RequestKind::tunnel && request.url.target() != "/")
    return Error{"http/request url is invalid: a tunnel's has only a host and a port"};
  move_userinfo_to_header(request);
  return request;
}

bool asks_for_stream(const Message& message) {
  if (message.method != "http/request" || message.params == nullptr) return false;
  return (*message.params)["streamResponse"].is_true();
}

}  // namespace exec_server
