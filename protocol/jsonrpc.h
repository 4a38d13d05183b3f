#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/failure.h"
#include "support/buffer.h"
#include "support/json/reader.h"

// The JSON-RPC envelope. An id is kept as JSON text, so that it goes back as it came.
namespace exec_server {

enum class Dialect : std::uint8_t {
  reference,  // no `jsonrpc` member; ids are strings or integers; -32600 and id -1 for nonsense
  standard,   // JSON-RPC 2.0
};

// For a JSON-RPC id and for a stream's requestId, which every delta repeats.
constexpr std::size_t kMaxIdSize = 4096;

namespace rpc_code {
constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kMethodNotFound = -32601;
constexpr int kInvalidParams = -32602;
constexpr int kInternalError = -32603;
constexpr int kCancelled = -32800;
constexpr int kNotFound = -32004;
constexpr int kSessionAttached = -32010;
}  // namespace rpc_code

struct RpcError {
  // The reply to a fetch that failed.
  static RpcError from(const Failure& failure, bool was_sent);

  int code = rpc_code::kInternalError;
  std::string message;
  // These make up `data`, which is left out if there is no cause.
  std::optional<Failure> cause;
  bool was_sent = false;
};

// Views the document that it was read from.
struct Message {
  enum class Type : std::uint8_t { request, notification, response };

  Type type = Type::request;
  std::string id;
  std::string_view method;
  const JsonValue* params = nullptr;  // null if absent or null
};

Result<Message> read_message(const JsonValue& value, Dialect dialect);

// Whether `value` is an `initialize` request with "jsonrpc":"2.0".
bool asks_for_standard(const JsonValue& value);

// Empty if `value` cannot be an id.
std::string id_text(const JsonValue& value, Dialect dialect);

// The caller appends the result or the params, and a closing brace.
void begin_result(Buffer& out, Dialect dialect, std::string_view id);
void begin_notification(Buffer& out, Dialect dialect, std::string_view method);

Buffer result_message(Dialect dialect, std::string_view id, std::string_view result);
Buffer error_message(Dialect dialect, std::string_view id, const RpcError& error);

// The answers to text that is not JSON, and to JSON that is not a message.
Buffer unparsable_message(Dialect dialect, const Error& cause);
Buffer invalid_message(Dialect dialect, const JsonValue* value, const Error& cause);

}  // namespace exec_server
