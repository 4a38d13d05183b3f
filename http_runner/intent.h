#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/text.h"

namespace exec_server {

// A protocol in requests' bodies that rules can be about.
enum class Topic : std::uint8_t { mcp, git, graphql };
constexpr std::array<Topic, 3> kTopics = {Topic::mcp, Topic::git, Topic::graphql};

// An argument of a tool that a rule asks about, and that the call has.
struct Argument {
  std::string pointer;
  std::optional<std::string> text;  // nothing unless every reader takes it for this string
};

// An MCP request or notification.
struct McpCall {
  bool is_tool_call() const { return equals_ignoring_case(method, "tools/call"); }

  std::string method;
  std::string tool;  // of a tools/call, like the next
  std::vector<Argument> arguments;
  std::string shown;  // its arguments, or another call's params, as JSON if a person may be asked
};

// One command of a git push.
struct RefUpdate {
  std::string ref;
  bool is_delete = false;
};

// A GraphQL document.
struct GraphqlDocument {
  std::string type;   // "query" if it has no other kind of operation
  std::string shown;  // its text, if it is not a query
};

// One thing that a body asks for. The alternatives are in the order of Topic.
using Act = std::variant<McpCall, RefUpdate, GraphqlDocument>;
inline Topic topic_of(const Act& act) { return static_cast<Topic>(act.index()); }

// What a request's body asks for. Inspectors write it and know no rule; rules read it and know no
// wire format.
struct Intent {
  Topic topic = Topic::mcp;
  std::vector<Act> acts;
  // Why the body cannot be read, or an origin could find more in it. It quotes no argument.
  std::optional<std::string> doubt;
};

inline bool is_query(const Act& act) {
  const auto* document = std::get_if<GraphqlDocument>(&act);
  return document != nullptr && document->type == "query";
}

// What the rules need to know of a tool's arguments.
struct ArgumentNeeds {
  std::vector<std::string_view> pointers;
  bool shows_all = false;
};

}  // namespace exec_server
