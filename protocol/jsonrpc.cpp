#include "protocol/jsonrpc.h"

#include <charconv>

#include "support/json/writer.h"
#include "support/units.h"

namespace exec_server {
namespace {

std::string_view opening(Dialect dialect) {
  return dialect == Dialect::standard ? R"({"jsonrpc":"2.0",)" : "{";
}

bool is_int64(std::string_view number) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  return error == std::errc() && end == number.data() + number.size();
}

std::optional<Error> check_standard_members(const JsonValue& value, const JsonValue* params) {
  const JsonValue* version = value.find("jsonrpc");
  if (version != nullptr && !version->is_text("2.0")) {
    return Error{"`jsonrpc` must be \"2.0\""};
  }
  if (params != nullptr && !params->is_container()) {
    return Error{"`params` must be an object"};
  }
  return std::nullopt;
}

}  // namespace

RpcError RpcError::from(const Failure& failure, bool was_sent) {
  RpcError error{rpc_code::kInternalError, "http/request failed: " + failure.message, failure,
                 was_sent};
  if (failure.kind == ErrorKind::cancelled) error.code = rpc_code::kCancelled;
  if (failure.is_invalid_params) {
    error.code = rpc_code::kInvalidParams;
    error.message = failure.message;
  }
  return error;
}

std::string id_text(const JsonValue& value, Dialect dialect) {
  if (value.is(JsonType::string)) return json_string(value.text);
  const bool is_valid = dialect == Dialect::standard
                            ? value.is(JsonType::number) || value.is(JsonType::null)
                            : value.is(JsonType::number) && is_int64(value.text);
  return std::string(is_valid ? value.text : "");
}

bool asks_for_standard(const JsonValue& value) {
  return value["method"].is_text("initialize") && value["jsonrpc"].is_text("2.0");
}

Result<Message> read_message(const JsonValue& value, Dialect dialect) {
  if (value.is(JsonType::array)) return Error{"expected an object; only /rpc takes a batch"};
  if (!value.is(JsonType::object)) return Error{"expected an object"};
  const JsonValue* method = value.find("method");
  const JsonValue* id = value.find("id");
  if (method == nullptr) {
    if (id != nullptr && (value.find("result") != nullptr || value.find("error") != nullptr)) {
      return Message{.type = Message::Type::response};
    }
    return Error{"`method` is missing"};
  }
  if (!method->is(JsonType::string)) return Error{"`method` must be a string"};

  Message message{.type = id != nullptr ? Message::Type::request : Message::Type::notification,
                  .method = method->text,
                  .params = value.find("params")};
  if (message.params != nullptr && message.params->is(JsonType::null)) message.params = nullptr;
  if (id != nullptr) message.id = id_text(*id, dialect);
  if (id != nullptr && message.id.empty()) {
    return Error{dialect == Dialect::standard ? "`id` must be a string, a number or null"
                                              : "`id` must be a string or a 64-bit integer"};
  }
  if (message.id.size() > kMaxIdSize) {
    return Error{"`id` passes the limit of " + format_size(kMaxIdSize)};
  }
  if (dialect == Dialect::standard) {
    if (auto error = check_standard_members(value, message.params)) return std::move(*error);
  }
  return message;
}

void begin_result(Buffer& out, Dialect dialect, std::string_view id) {
  out.append(opening(dialect));
  out.append(R"("id":)");
  out.append(id);
  out.append(R"(,"result":)");
}

void begin_notification(Buffer& out, Dialect dialect, std::string_view method) {
  out.append(opening(dialect));
  out.append(R"("method":")");
  out.append(method);
  out.append(R"(","params":)");
}

Buffer result_message(Dialect dialect, std::string_view id, std::string_view result) {
  Buffer out;
  begin_result(out, dialect, id);
  out.append(result);
  out.append('}');
  return out;
}

Buffer error_message(Dialect dialect, std::string_view id, const RpcError& error) {
  Buffer out;
  JsonWriter json(out);
  json.object();
  if (dialect == Dialect::standard) json.key("jsonrpc").text("2.0");
  json.key("error").object().key("code").raw(std::to_string(error.code));
  json.key("message").text(error.message);
  if (const std::optional<Failure>& failure = error.cause) {
    json.key("data").object().key("kind").text(to_string(failure->kind));
    json.key("sent").boolean(error.was_sent);
    if (failure->retry_after_ms) json.key("retryAfterMs").number(*failure->retry_after_ms);
    if (!failure->allow_flag.empty()) json.key("allowFlag").text(failure->allow_flag);
    if (!failure->cause.empty()) json.key("cause").text(failure->cause);
    json.end();
  }
  json.end().key("id").raw(id).end();
  return out;
}

Buffer unparsable_message(Dialect dialect, const Error& cause) {
  if (dialect == Dialect::reference) return invalid_message(dialect, nullptr, cause);
  return error_message(
      dialect, "null",
      {rpc_code::kParseError, "failed to parse JSON-RPC message: " + cause.message});
}

Buffer invalid_message(Dialect dialect, const JsonValue* value, const Error& cause) {
  if (dialect == Dialect::reference) {
    return error_message(
        dialect, "-1",
        {rpc_code::kInvalidRequest, "failed to parse JSON-RPC message: " + cause.message});
  }
  const JsonValue* id = value != nullptr ? value->find("id") : nullptr;
  const std::string text = id != nullptr ? id_text(*id, dialect) : "";
  return error_message(dialect, text.empty() || text.size() > kMaxIdSize ? "null" : text,
                       {rpc_code::kInvalidRequest, "invalid JSON-RPC message: " + cause.message});
}

}  // namespace exec_server
