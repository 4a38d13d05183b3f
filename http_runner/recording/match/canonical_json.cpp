#include "http_runner/recording/match/canonical_json.h"

#include "http_runner/recording/format/entry.h"
#include "http_runner/recording/format/http_text.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Works on the digits, because a double would make different 64-bit ids equal.
std::string canonical_number(std::string_view text) {
  constexpr std::int64_t kMostZeros = 24;
  const std::string sign = text.starts_with('-') ? "-" : "";
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::string digits(text.substr(sign.size(), mark - sign.size()));
  std::int64_t exponent = 0;
  if (mark + 1 < text.size()) {
    const char first = text[mark + 1];
    const auto size = parse_unsigned(text.substr(mark + (is_digit(first) ? 1 : 2)));
    if (!size || *size > INT32_MAX) return std::string(text);
    exponent = static_cast<std::int64_t>(*size) * (first == '-' ? -1 : 1);
  }
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    exponent -= static_cast<std::int64_t>(digits.size() - point);
  }
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return "0";
  for (; digits.back() == '0'; ++exponent) {
    digits.pop_back();
  }
  const std::int64_t whole_digits = static_cast<std::int64_t>(digits.size()) + exponent;
  if (exponent > kMostZeros || whole_digits < -kMostZeros) {
    return sign + digits + 'e' + std::to_string(exponent);
  }
  if (exponent >= 0) return sign + digits.append(static_cast<std::size_t>(exponent), '0');
  if (whole_digits > 0) return sign + digits.insert(static_cast<std::size_t>(whole_digits), ".");
  return sign + "0." + std::string(static_cast<std::size_t>(-whole_digits), '0') + digits;
}

const JsonValue* find_child(const JsonValue& parent, std::string_view step) {
  if (!parent.is(JsonType::array)) {
    return parent.find(replace_all(replace_all(step, "~1", "/"), "~0", "~"));
  }
  const std::optional<std::uint64_t> wanted = parse_unsigned(step);
  std::uint64_t index = 0;
  for (const JsonValue& item : parent) {
    if (wanted == index++) return &item;
  }
  return nullptr;
}

using ValueSet = std::vector<const JsonValue*>;

ValueSet resolve_pointers(const JsonValue& root, std::span<const std::string> pointers) {
  ValueSet values;
  for (const std::string_view pointer : pointers) {
    const JsonValue* value = &root;
    for (const std::string_view step : split_at(pointer.substr(1), '/')) {
      if (value != nullptr) value = find_child(*value, step);
    }
    if (value != nullptr) values.push_back(value);
  }
  return values;
}

// MCP clients put ids there that are new in every run.
void ignore_rpc_metadata(const JsonValue& message, ValueSet& ignored) {
  const JsonValue* params = message.find("params");
  if (message.find("jsonrpc") == nullptr || params == nullptr) return;
  const JsonValue* meta = params->find("_meta");
  if (meta != nullptr) ignored.push_back(meta);
  if (params->is(JsonType::object) && params->size == (meta != nullptr ? 1 : 0)) {
    ignored.push_back(params);
  }
}

struct CanonicalWriter {
  void write(const JsonValue& value) {
    if (std::binary_search(masked.begin(), masked.end(), &value)) {
      append_json_string(out, kRedacted);
    } else if (value.is(JsonType::object) || value.is(JsonType::array)) {
      write_children(value, value.is(JsonType::object));
    } else if (value.is(JsonType::string)) {
      append_json_string(out, value.text);
    } else if (value.is(JsonType::number)) {
      out.append(canonical_number(value.text));
    } else {
      out.append(value.text);
    }
  }

  void write_children(const JsonValue& parent, bool is_object) {
    ValueSet children;
    for (const JsonValue& child : parent) {
      if (!std::binary_search(ignored.begin(), ignored.end(), &child)) children.push_back(&child);
    }
    if (is_object) {
      std::sort(children.begin(), children.end(),
                [](const JsonValue* a, const JsonValue* b) { return a->key < b->key; });
    }
    out.append(is_object ? '{' : '[');
    for (const JsonValue* child : children) {
      if (child != children.front()) out.append(',');
      if (is_object) {
        append_json_string(out, child->key);
        out.append(':');
      }
      write(*child);
    }
    out.append(is_object ? '}' : ']');
  }

  ValueSet ignored;  // both sorted
  ValueSet masked;
  Buffer out;
};

void collect_redacted(const JsonValue& value, std::string& pointer,
                      std::vector<std::string>& found) {
  if (value.is(JsonType::string) && value.text.find(kRedacted) != std::string_view::npos) {
    found.push_back(pointer);
  }
  const std::size_t length = pointer.size();
  std::size_t index = 0;
  for (const JsonValue& child : value) {
    pointer += value.is(JsonType::array) ? extend_pointer("", std::to_string(index++))
                                         : extend_pointer("", child.key);
    collect_redacted(child, pointer, found);
    pointer.resize(length);
  }
}

}  // namespace

std::string canonical_json(const JsonValue& root, std::span<const std::string> ignored,
                           std::span<const std::string> masked) {
  CanonicalWriter writer{resolve_pointers(root, ignored), resolve_pointers(root, masked)};
  ignore_rpc_metadata(root, writer.ignored);
  if (root.is(JsonType::array)) {
    for (const JsonValue& message : root) {
      ignore_rpc_metadata(message, writer.ignored);
    }
  }
  std::sort(writer.ignored.begin(), writer.ignored.end());
  std::sort(writer.masked.begin(), writer.masked.end());
  writer.write(root);
  return std::string(writer.out.view());
}

std::vector<std::string> find_redacted_strings(const JsonValue& root) {
  std::vector<std::string> found;
  std::string pointer;
  collect_redacted(root, pointer, found);
  return found;
}

std::string extend_pointer(std::string_view pointer, std::string_view key) {
  return std::string(pointer) + '/' + replace_all(replace_all(key, "~", "~0"), "/", "~1");
}

}  // namespace exec_server::recording
