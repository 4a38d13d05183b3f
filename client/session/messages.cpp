#include "client/session/messages.h"

#include <fmt/core.h>

#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr std::string_view kInvalidParamsCode = "-32602";
constexpr std::size_t kMaxErrorText = 4 * kKiB;

void write_milliseconds(JsonWriter& json, std::string_view name,
                        std::optional<std::chrono::milliseconds> span) {
  if (!span) return;
  json.key(name).number(static_cast<std::uint64_t>(std::max<std::int64_t>(span->count(), 0)));
}

void write_request_headers(JsonWriter& json, const std::vector<Header>& headers) {
  json.key("headers").array();
  for (const Header& header : headers) {
    json.object().key("name").text(header.name).key("value").text(header.value);
    if (!is_utf8(header.value)) json.key("latin1").boolean(true);
    if (!header.secret.empty()) json.key("valueEnvVar").text(header.secret);
    json.end();
  }
  json.end();
}

std::optional<exec_server::Error> decode_member(const JsonValue& object, std::string_view name,
                                                Buffer& out) {
  const auto text = object[name].as_text();
  if (!text) return exec_server::Error{fmt::format("`{}` is not a string", name)};
  auto error = decode_base64(*text, out);
  if (error) error->message = fmt::format("`{}` is not base64: {}", name, error->message);
  return error;
}

std::optional<std::string> bytes_member(const JsonValue& object, std::string_view name,
                                        std::string_view latin1_flag) {
  const auto text = object[name].as_text();
  if (!text) return std::nullopt;
  auto bytes = object[latin1_flag].is_true() ? to_latin1(*text) : std::string(*text);
  if (bytes && !is_response_header_value(*bytes)) return std::nullopt;
  return bytes;
}

// A kind goes into headers and messages, so one that is not a plain word counts as none.
std::string kind_member(const JsonValue& object, std::string_view name, std::string_view fallback) {
  const std::string_view kind = object[name].as_text().value_or("");
  return std::string(is_http_token(kind) ? kind : fallback);
}

}  // namespace

bool ServerInfo::supports(std::string_view extension) const {
  return is_listed(extensions, extension);
}

Buffer write_initialize() {
  return write_question(kInitializeId, "initialize",
                        R"({"clientName":"exec-server-client/)" EXEC_SERVER_VERSION R"("})");
}

Buffer write_initialized() { return Buffer(R"({"method":"initialized","params":{}})"); }

Result<Buffer, Error> write_request(CallId id, const Request& request, Delivery delivery,
                                    const ServerInfo& server, std::optional<StreamedBody> body) {
  if (request.body.size() > server.max_body_size()) return upload_too_large(server);
  const bool is_upgrade = delivery == Delivery::upgraded;
  if (const char* needed = is_upgrade ? "upgrade" : "tunnel";
      (is_upgrade || delivery == Delivery::tunnelled) && !server.supports(needed)) {
    return Error(
        ErrorKind::protocol,
        fmt::format("the server lacks the extension `{}`, which came with release 1.1.0", needed),
        false);
  }
  Buffer out;
  JsonWriter json(out);
  json.object().key("id").number(id).key("method").text("http/request").key("params").object();
  json.key("requestId").text(std::to_string(id));
  json.key("method").text(request.method).key("url").text(request.url);
  write_request_headers(json, request.headers);
  write_milliseconds(json, "timeoutMs", request.timeout);
  if (server.supports("idleTimeout"))
    write_milliseconds(json, "idleTimeoutMs", request.idle_timeout);
  if (server.supports("connectTimeout"))
    write_milliseconds(json, "connectTimeoutMs", request.connect_timeout);
  if (!request.follow_redirects) json.key("redirectPolicy").text("stop");
  if (!request.decompress && server.supports("decompress")) json.key("decompress").boolean(false);
  if (request.path_as_is && server.supports("pathAsIs")) json.key("pathAsIs").boolean(true);
  if (request.header_names_as_is && server.supports("headerNamesAsIs"))
    json.key("headerNamesAsIs").boolean(true);
  if (is_upgrade) json.key("upgrade").text("websocket");
  if (delivery == Delivery::tunnelled) json.key("tunnel").boolean(true);
  if (body) json.key("streamRequest").boolean(true);
  if (body && body->length) json.key("contentLength").number(*body->length);
  if (delivery != Delivery::buffered) {
    json.key("streamResponse").boolean(true);
    if (server.supports("window")) json.key("windowBytes").number(request.window_bytes);
  }
  if (!request.body.empty()) {
    out.reserve(out.size() + base64_size(request.body.size()) + 64);
    out.append(R"(,"bodyBase64":")");
    append_base64(out, request.body);
    out.append('"');
  }
  json.end().end();
  if (out.size() > server.max_message_size) return upload_too_large(server);
  return out;
}

Buffer write_upload_delta(CallId id, std::uint64_t seq, std::string_view bytes, bool is_last) {
  Buffer out;
  out.reserve(base64_size(bytes.size()) + kDeltaOverhead);
  out.append(fmt::format(R"({{"method":"http/request/uploadDelta","params":{{"requestId":"{}",)"
                         R"("seq":{},"done":{},"deltaBase64":")",
                         id, seq, is_last));
  append_base64(out, bytes);
  out.append(R"("}})");
  return out;
}

Buffer write_question(CallId id, std::string_view method, std::string_view params) {
  return Buffer(fmt::format(R"({{"id":{},"method":"{}","params":{}}})", id, method, params));
}

Buffer write_cancel(CallId id, Delivery delivery) {
  if (delivery == Delivery::buffered) {
    return Buffer(
        fmt::format(R"({{"method":"$/cancel_request","params":{{"requestId":{}}}}})", id));
  }
  return Buffer(
      fmt::format(R"({{"method":"http/request/cancel","params":{{"requestId":"{}"}}}})", id));
}

Buffer write_credit(CallId id, std::size_t bytes) {
  return Buffer(fmt::format(
      R"({{"method":"http/request/credit","params":{{"requestId":"{}","bytes":{}}}}})", id, bytes));
}

Error upload_too_large(const ServerInfo& server) {
  return {ErrorKind::too_large,
          fmt::format("the request does not fit the server's message limit of {}, which leaves "
                      "just under {} for a body",
                      format_size(server.max_message_size), format_size(server.max_body_size())),
          false};
}

std::optional<std::chrono::milliseconds> as_timeout(Duration flag) {
  if (flag == Duration::zero()) return std::nullopt;
  return std::chrono::ceil<std::chrono::milliseconds>(flag);
}

std::string in_terms_of_flags(const Error& error) {
  const auto with = [&](std::string_view flag) {
    return fmt::format("{}; {} sets that limit", error.what(), flag);
  };
  if (error.cause() == "timeoutMs") return with("--max-time");
  if (error.cause() == "idleTimeoutMs") return with("--idle-timeout");
  return error.cause() == "connectTimeoutMs" ? with("--connect-timeout") : error.what();
}

ServerInfo read_server_info(const JsonValue& result) {
  ServerInfo info;
  for (const JsonValue& name : result["extensions"]) {
    info.extensions.emplace_back(name.text);
  }
  const JsonValue& limits = result["limits"];
  info.max_message_size = limits["maxMessageSize"].as_unsigned().value_or(info.max_message_size);
  info.upload_window = limits["uploadWindowBytes"].as_unsigned().value_or(0);
  return info;
}

Error read_error(const JsonValue& error) {
  std::string message(
      error["message"].as_text().value_or("the server gave no reason").substr(0, kMaxErrorText));
  const bool is_invalid = error["code"].text == kInvalidParamsCode;
  const JsonValue& data = error["data"];
  const JsonValue* sent = data.find("sent");
  std::optional<std::chrono::milliseconds> retry_after;
  if (const auto delay = data["retryAfterMs"].as_unsigned()) retry_after.emplace(*delay);
  Error plain{is_invalid ? "invalid_request" : kind_member(data, "kind", "unknown"),
              std::move(message), sent != nullptr ? sent->text != "false" : !is_invalid,
              retry_after};
  return {std::move(plain), printable(data["allowFlag"].as_text().value_or(""), kMaxErrorText),
          printable(data["cause"].as_text().value_or(""))};
}

Result<Reply> read_reply(const JsonValue& result) {
  Reply reply;
  const std::uint64_t status = result["status"].as_unsigned().value_or(0);
  if (status < 100 || status > 999) return exec_server::Error{"`status` is not an HTTP status"};
  reply.head.status = static_cast<int>(status);
  const JsonValue& headers = result["headers"];
  if (!headers.is(JsonType::array)) return exec_server::Error{"`headers` is not an array"};
  reply.head.headers.reserve(headers.size);
  for (const JsonValue& header : headers) {
    const auto name = header["name"].as_text();
    auto value = bytes_member(header, "value", "latin1");
    if (!name || !value || !is_http_token(*name)) {
      return exec_server::Error{"`headers` holds something that is not an HTTP header"};
    }
    reply.head.headers.push_back(exec_server::Header::spelt(*name, std::move(*value)));
  }
  reply.head.status_text = bytes_member(result, "statusText", "statusTextLatin1").value_or("");
  reply.url = result["url"].as_text().value_or("");
  if (auto error = decode_member(result, "bodyBase64", reply.body)) return std::move(*error);
  return reply;
}

Result<Delta> read_delta(const JsonValue& params) {
  Delta delta;
  delta.seq = params["seq"].as_unsigned().value_or(0);
  if (auto error = decode_member(params, "deltaBase64", delta.bytes)) return std::move(*error);
  if (const auto message = params["error"].as_text()) {
    // The reference names no kind, but whatever happened, the body is incomplete.
    Error plain(kind_member(params, "errorKind", "truncated"),
                std::string(message->substr(0, kMaxErrorText)), true, std::nullopt);
    delta.error.emplace(std::move(plain), "",
                        printable(params["errorCause"].as_text().value_or("")));
  }
  delta.is_eof = params["eof"].is_true();
  delta.is_last = delta.error || params["done"].is_true();
  return delta;
}

}  // namespace exec_server::client
