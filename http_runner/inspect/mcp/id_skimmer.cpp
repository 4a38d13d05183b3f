#include "http_runner/inspect/mcp/id_skimmer.h"

#include "support/text.h"

namespace exec_server::mcp {
namespace {

// Takes a string, a mark of punctuation or a run of other bytes. Empty at the end.
std::string_view take_json_token(std::string_view& text) {
  const auto is_blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  const auto is_mark = [](char c) {
    return c == '{' || c == '}' || c == '[' || c == ']' || c == ':' || c == ',' || c == '"';
  };
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  std::size_t size = 1;
  if (text.starts_with('"')) {
    while (size < text.size() && text[size] != '"') {
      size += text[size] == '\\' ? 2U : 1U;
    }
    ++size;
  } else if (!text.empty() && !is_mark(text.front())) {
    while (size < text.size() && !is_mark(text[size]) && !is_blank(text[size])) {
      ++size;
    }
  }
  const std::string_view token = text.substr(0, size);
  text.remove_prefix(token.size());
  return token;
}

// Takes the rest of an object, and returns its last id if it also has a method.
std::string_view take_call_id(std::string_view& text) {
  std::string_view id;
  std::string_view previous;
  bool has_method = false;
  for (std::size_t depth = 1; depth > 0 && !text.empty();) {
    const std::string_view token = take_json_token(text);
    if (token == "{" || token == "[") ++depth;
    if (token == "}" || token == "]") --depth;
    if (token == ":" && depth == 1) {
      has_method |= equals_ignoring_case(previous, R"("method")");
      if (std::string_view rest = text; previous == R"("id")") id = take_json_token(rest);
    }
    previous = token;
  }
  return has_method ? id : std::string_view();
}

}  // namespace

void skim_ids(std::string_view body, JsonReader& reader, Reading& reading) {
  body = without_byte_order_mark(body).substr(0, kMaxMessageSize);
  std::string_view token = take_json_token(body);
  reading.is_batch = token == "[";
  if (reading.is_batch) token = take_json_token(body);
  for (std::size_t count = 1; token == "{"; ++count) {
    if (count > kMaxBatchSize) return reading.ids.clear();
    const std::string_view id = take_call_id(body);
    // It goes into our answer as it is.
    const auto value = reader.parse_copy(id);
    if (value && ((*value)->is(JsonType::string) || (*value)->is(JsonType::number))) {
      reading.ids.emplace_back(id);
    }
    if (!reading.is_batch || take_json_token(body) != ",") return;
    token = take_json_token(body);
  }
}

}  // namespace exec_server::mcp
