#include "support/json/damage.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kEscapeSize = 6;

// The code unit of the \uXXXX that `text` starts with, or 0.
unsigned escaped_unit(std::string_view text) {
  return text.starts_with("\\u") ? hex_at(text, 2, 4).value_or(0) : 0;
}

}  // namespace

bool replace_lone_surrogates(std::string& json) {
  const auto is_high = [](unsigned unit) { return unit >= 0xD800 && unit <= 0xDBFF; };
  const auto is_low = [](unsigned unit) { return unit >= 0xDC00 && unit <= 0xDFFF; };
  bool has_replaced = false;
  for (std::size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const std::string_view rest = std::string_view(json).substr(at);
    const unsigned unit = escaped_unit(rest);
    if (is_high(unit) && is_low(escaped_unit(rest.substr(kEscapeSize)))) {
      at += kEscapeSize;
    } else if (is_high(unit) || is_low(unit)) {
      const bool is_byte = unit >= 0xDC80 && unit <= 0xDCFF;
      const std::string_view digits = is_byte ? "f7" : "fffd";  // U+F780 on are for private use
      digits.copy(&json[at + 2], digits.size());
      has_replaced = true;
    }
  }
  return has_replaced;
}

std::string restore_escaped_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    if (text.starts_with("\xEF\x9E") || text.starts_with("\xEF\x9F")) {
      bytes += static_cast<char>(text[1] == '\x9E' ? text[2] : text[2] | 0x40);
      text.remove_prefix(3);
    } else {
      bytes += text.front();
      text.remove_prefix(1);
    }
  }
  return bytes;
}

bool may_have_lost_surrogate(std::string_view text) {
  return holds_any(text, std::array{"\uFFFD", "\xEF\x9E", "\xEF\x9F"});
}

std::string describe_path(std::span<const JsonStep> path) {
  std::string text;
  for (const JsonStep& step : path) {
    if (step.index) text += fmt::format("[{}]", *step.index);
    if (!step.key.empty()) text += (text.empty() ? "" : ".") + step.key;
  }
  return printable(text);
}

// simdjson cannot say where a text goes wrong, so nlohmann reads it again and keeps nothing.
JsonSyntaxError find_syntax_error(std::string_view json) {
  using Event = nlohmann::json::parse_event_t;
  constexpr int kMaxDepth = 2048;
  JsonSyntaxError found;
  std::vector<JsonStep>& steps = found.path;
  try {
    std::ignore = nlohmann::json::parse(json, [&](int depth, Event event, nlohmann::json& value) {
      if (depth > kMaxDepth) throw std::length_error("too deep");
      const bool is_start = event == Event::object_start || event == Event::array_start;
      steps.resize(static_cast<std::size_t>(depth));
      if (is_start) steps.emplace_back();
      if (event == Event::array_start) steps.back().index = 0;
      if (event == Event::key) steps.back().key = value;
      if (is_start || event == Event::key) return true;
      if (depth == 0) return false;
      if (std::optional<std::size_t>& index = steps.back().index) ++*index;
      return false;
    });
  } catch (const nlohmann::json::exception& error) {
    std::string cause = error.what();
    // The last token may be a credential, or megabytes long.
    if (const std::size_t at = cause.find("; last read: '"); at != std::string::npos) {
      const std::size_t rest = cause.rfind("'; expected ");
      cause.erase(at, rest == std::string::npos ? rest : rest + 1 - at);
    }
    found.cause = printable(cause.substr(cause.find("] ") + 2));
  } catch (const std::length_error&) {
    return {};
  }
  return found;
}

}  // namespace exec_server
