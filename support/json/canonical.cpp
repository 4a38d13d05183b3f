#include "support/json/canonical.h"

#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server {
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

struct CanonicalWriter {
  void write(const JsonValue& value) {
    if (std::binary_search(masked.begin(), masked.end(), &value)) {
      json.text(mask);
      if (masked_texts != nullptr)
        masked_texts->push_back(rewrite ? rewrite(value.text) : std::string(value.text));
    } else if (value.is_container()) {
      write_children(value, value.is(JsonType::object));
    } else if (value.is(JsonType::string)) {
      rewrite ? json.text(rewrite(value.text)) : json.text(value.text);
    } else {
      json.raw(value.is(JsonType::number) ? canonical_number(value.text) : value.text);
    }
  }

  void write_children(const JsonValue& parent, bool is_object) {
    JsonValues children;
    for (const JsonValue& child : parent) {
      if (!std::binary_search(ignored.begin(), ignored.end(), &child)) children.push_back(&child);
    }
    if (is_object) std::ranges::sort(children, {}, &JsonValue::key);
    is_object ? json.object() : json.array();
    for (const JsonValue* child : children) {
      if (is_object) json.key(child->key);
      write(*child);
    }
    json.end();
  }

  JsonWriter json;
  JsonValues ignored;  // both sorted
  JsonValues masked;
  std::string_view mask;
  std::vector<std::string>* masked_texts;
  const RewriteString& rewrite;
};

}  // namespace

std::string canonical_json(const JsonValue& root, JsonValues ignored, JsonValues masked,
                           std::string_view mask, std::vector<std::string>* masked_texts,
                           const RewriteString& rewrite) {
  std::ranges::sort(ignored);
  std::ranges::sort(masked);
  Buffer out;
  CanonicalWriter{JsonWriter(out), std::move(ignored), std::move(masked), mask, masked_texts,
                  rewrite}
      .write(root);
  return std::string(out.view());
}

}  // namespace exec_server
