#include "http_runner/inspect/mcp/tool_list.h"

#include "protocol/event_stream.h"
#include "support/json/damage.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace exec_server::mcp {
namespace {

// Null unless the message is a result that lists tools.
const JsonValue* find_tools(const JsonValue& message) {
  const JsonValue& tools = message["result"]["tools"];
  return tools.is(JsonType::array) ? &tools : nullptr;
}

// Copies a text while it replaces parts, which are named by their place in its JSON.
class ListEditor {
 public:
  ListEditor(std::string_view text, const char* json, const ToolTest& is_kept)
      : text_(text), json_(json), is_kept_(is_kept) {}

  void visit(const JsonValue& message) {
    const JsonValue* tools = find_tools(message);
    if (tools == nullptr) return;
    for (const JsonValue& member : message["result"]) {
      if (member.key == "cacheScope") replace(member, R"("private")");
      if (&member == tools) filter(member);
    }
  }

  std::string finish() { return std::move(output_.append(text_.substr(copied_))); }

 private:
  std::size_t offset_of(const JsonValue& value) const {
    return static_cast<std::size_t>(value.source.data() - json_);
  }

  void filter(const JsonValue& tools) {
    std::string kept;
    for (const JsonValue& tool : tools) {
      const auto name = tool["name"].as_text();
      if (!name || may_have_lost_surrogate(*name) || !is_kept_(*name)) continue;
      kept.append(kept.empty() ? "" : ",")
          .append(text_.substr(offset_of(tool), tool.source.size()));
    }
    replace(tools, '[' + kept + ']');
  }

  void replace(const JsonValue& value, std::string_view with) {
    output_.append(text_.substr(copied_, offset_of(value) - copied_)).append(with);
    copied_ = offset_of(value) + value.source.size();
  }

  std::string_view text_;
  const char* json_;
  const ToolTest& is_kept_;
  std::string output_;
  std::size_t copied_ = 0;
};

// A key's letters may be escaped, from \u0061 to \u007a, though no usual writer does that.
bool may_hold_list(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  return (has(R"("tools")") && has(R"("result")")) || has("\\u006") || has("\\u007");
}

void for_each_message(const JsonValue& root, const auto& visit) {
  if (!root.is(JsonType::array)) return visit(root);
  for (const JsonValue& message : root) {
    visit(message);
  }
}

// It reads no deeper than the members of a result, so the limits of a list spare other messages.
Result<bool> holds_list(std::string_view padded_json) {
  const bool is_batch = trim(padded_json).starts_with('[');
  JsonReader reader({.unread_level = is_batch ? 4U : 3U, .allows_huge_numbers = true});
  const auto root = reader.parse_padded(padded_json);
  if (!root) return root.error();
  bool has_list = false;
  for_each_message(**root, [&](const JsonValue& message) {
    has_list = has_list || find_tools(message) != nullptr;
  });
  return has_list;
}

// `json` has the bytes of `text` at the same offsets.
Result<std::string> filter_lists(std::string_view text, std::string json, const ToolTest& is_kept) {
  replace_lone_surrogates(json);
  const std::size_t size = json.size();
  json.append(JsonReader::kPadding, ' ');
  const std::string_view padded_json(json.data(), size);
  const Result<bool> has_list = holds_list(padded_json);
  if (!has_list) return has_list.error();
  if (!*has_list) return std::string(text);

  // A tool's name lies at level 5, or 6 in a batch. Schemas make up most of a list.
  JsonReader reader({.unread_level = 6, .allows_huge_numbers = true});
  const auto root = reader.parse_padded(padded_json);
  if (!root) return root.error();
  ListEditor editor(text, json.data(), is_kept);
  for_each_message(**root, [&](const JsonValue& message) { editor.visit(message); });
  return editor.finish();
}

}  // namespace

Result<std::string> filter_json_body(std::string_view body, const ToolTest& is_kept) {
  if (!may_hold_list(body)) return std::string(body);
  body = without_byte_order_mark(body);
  return filter_lists(body, std::string(body), is_kept);
}

Result<std::string> filter_event(std::string_view event, const ToolTest& is_kept) {
  if (!may_hold_list(event)) return std::string(event);
  std::string data = event_data_in_place(event);
  if (!may_hold_list(data)) return std::string(event);
  return filter_lists(event, std::move(data), is_kept);
}

bool has_json_data(std::string_view event) {
  const std::string data = event_data_in_place(event);
  return trim(data).starts_with('{') || trim(data).starts_with('[');
}

}  // namespace exec_server::mcp
