#pragma once

#include <string>
#include <vector>

#include "http_runner/recording/entry.h"
#include "support/json/places.h"

// What replay knows of JSON-RPC, and of MCP on top of it. Ids and tokens are JSON text.
namespace exec_server::recording {

constexpr std::string_view kSessionHeader = "mcp-session-id";

// What the client chose for one call, and the server echoes.
struct SentCall {
  std::string id;
  std::string progress_token;  // empty if it asks for no progress
};

// The JSON-RPC messages in a request's body.
struct SentMessages {
  static SentMessages read(const JsonValue& body);

  bool is_rpc = false;
  std::string method;  // of the first
  std::vector<SentCall> calls;
  std::string answered;   // the id of the server's question that it answers
  std::string cancelled;  // the id of the call that it gives up
};

// Appends the values of a request's body that are new in every run.
void find_rpc_noise(const JsonValue& body, bool keeps_ids, JsonValues& found);

// An id or a token in a response's body.
struct Echo {
  enum class Kind : std::uint8_t { reply, subscription, progress, question };

  Kind kind = Kind::reply;
  std::string value;  // in canonical form
  std::size_t start = 0;
  std::size_t end = 0;
  std::size_t event_start = 0;  // of the event that it stands in
  std::size_t event_end = 0;    // 0 unless its message is an event of its own
};

// In the order of the body, which is JSON or an event stream.
std::vector<Echo> find_echoes(const Entry& entry, JsonReader& reader);

}  // namespace exec_server::recording
