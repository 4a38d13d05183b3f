#include "http_runner/recording/har/stub_check.h"

#include "support/text.h"

namespace exec_server::recording {
namespace {

// Where the likely guess `key` belongs; empty for any other key.
std::string right_key(std::string_view key, std::string_view body_key) {
  if (key == "body" || key == "text" || key == "json") return std::string(body_key);
  const std::string_view bare = key.substr(key.starts_with('_') ? 1 : 0);
  if (bare == "delay" || bare == "pieces" || bare == "failure" || bare == "open") {
    return fmt::format("response._{}", bare);
  }
  return key == "repeat" || key == "glob" ? fmt::format("_{}", key) : "";
}

// `own` are the keys that are right here, of those that could be refused.
void check_stub_keys(const JsonField& json, std::initializer_list<std::string_view> own,
                     std::string_view body_key, bool is_by_hand) {
  for (const JsonValue& member : json.as(JsonType::object)) {
    const std::string_view key = member.key;
    if (is_listed(own, key)) continue;
    if (const std::string right = right_key(key, body_key); !right.empty()) {
      json[key].fail(key.starts_with('_') ? "belongs directly in response"
                                          : "is not a field; write " + right);
    }
    if (is_by_hand && key.starts_with('_') && key != "_comment") {
      const std::string shown = printable(key);
      json[shown].fail("is not a field; a tool's own fields are ignored only if log has a creator");
    }
  }
}

}  // namespace

void refuse_wrong_keys(const JsonField& entry, bool is_by_hand) {
  constexpr std::string_view kRequestBody = "request.postData.text";
  constexpr std::string_view kResponseBody = "response.content.text";
  const JsonField request = entry["request"];
  const JsonField response = entry["response"];
  check_stub_keys(entry, {"_order", "_repeat", "_glob", "_resourceType", "_webSocketMessages"},
                  kResponseBody, is_by_hand);
  check_stub_keys(request, {"_upgrade", "_hint", "_repeat", "_glob"}, kRequestBody, is_by_hand);
  check_stub_keys(request["postData"], {"text", "_lines", "_encoding", "_file"}, kRequestBody,
                  is_by_hand);
  check_stub_keys(response,
                  {"_delay", "_pieces", "_endAfter", "_endNeeds", "_repeat", "_glob",
                   "_statusTextBytes", "_failure", "_open", "_error", "_failureText"},
                  kResponseBody, is_by_hand);
  check_stub_keys(response["content"],
                  {"text", "_lines", "_raw", "_notRecorded", "_isBinary", "_file"}, kResponseBody,
                  is_by_hand);
}

}  // namespace exec_server::recording
