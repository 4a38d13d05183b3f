#include "support/json/reader.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <array>
#include <charconv>
#include <vector>

#include "support/text.h"

namespace exec_server {

namespace ondemand = simdjson::ondemand;
static_assert(JsonReader::kPadding >= simdjson::SIMDJSON_PADDING);

std::string_view describe(JsonType type) {
  constexpr std::array kNames = {"null",     "a boolean", "a number",
                                 "a string", "an array",  "an object"};
  return kNames[static_cast<std::size_t>(type)];
}

std::optional<std::uint64_t> JsonValue::as_unsigned() const {
  return type == JsonType::number ? parse_unsigned(text) : std::nullopt;
}

double JsonValue::as_double() const {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::optional<std::string_view> JsonValue::as_text() const {
  return type == JsonType::string ? std::optional(text) : std::nullopt;
}

const JsonValue& JsonValue::operator[](std::string_view name) const {
  const JsonValue* member = find(name);
  return member != nullptr ? *member : kAbsentJson;
}

const JsonValue* JsonValue::find(std::string_view name) const {
  if (type != JsonType::object) return nullptr;
  for (const JsonValue& member : *this) {
    if (member.key == name) return &member;
  }
  return nullptr;
}

static bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

static bool is_json_number(std::string_view text) {
  const auto skip_one_of = [&](std::string_view choices) {
    const bool is_there = !text.empty() && choices.find(text.front()) != std::string_view::npos;
    if (is_there) text.remove_prefix(1);
    return is_there;
  };
  const auto skip_digits = [&] {
    const std::size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
    text.remove_prefix(count);
    return count > 0;
  };
  skip_one_of("-");
  if (!skip_one_of("0") && !skip_digits()) return false;
  if (skip_one_of(".") && !skip_digits()) return false;
  if (!skip_one_of("eE")) return text.empty();
  skip_one_of("+-");
  return skip_digits() && text.empty();
}

static std::string_view padded(Buffer& text) {
  text.reserve(text.size() + JsonReader::kPadding);
  std::memset(text.data() + text.size(), ' ', JsonReader::kPadding);
  return trim(text.view());
}

class JsonReader::Impl {
 public:
  explicit Impl(const JsonRules& rules) : rules_(rules) {
    if (!ok(parser_.allocate(0, rules.max_depth + 2))) throw std::bad_alloc();
  }

  Result<const JsonValue*> parse(std::string_view json) {
    values_.clear();
    if (json.empty()) return Error{"the message is empty"};
    if (json.front() != '{' && json.front() != '[') return parse_scalar(json);

    ondemand::document document;
    ondemand::value root;
    if (!ok(parser_.iterate(json.data(), json.size(), json.size() + kPadding).get(document)) ||
        !ok(document.get_value().get(root)) || !read(root, {}, 1)) {
      return Error{std::move(problem_)};
    }
    if (document.current_location().error() == simdjson::SUCCESS) {
      return Error{"more follows the JSON value"};
    }
    return values_.data();
  }

 private:
  // simdjson reads a scalar only through a different interface, unless it stands in an array.
  Result<const JsonValue*> parse_scalar(std::string_view json) {
    wrapped_ = Buffer("[");
    wrapped_.append(json);
    wrapped_.append(']');
    auto array = parse(padded(wrapped_));
    if (!array) return array;
    if ((*array)->size != 1) return Error{"more follows the JSON value"};
    return *array + 1;
  }

  bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  bool ok(simdjson::error_code error) { return error == simdjson::SUCCESS || fail_with(error); }

  bool fail_with(simdjson::error_code error) {
    switch (error) {
      case simdjson::UTF8_ERROR:
        return fail("the text is not UTF-8");
      case simdjson::UNCLOSED_STRING:
        return fail("a string is not closed");
      case simdjson::UNESCAPED_CHARS:
        return fail("a string holds a raw control character");
      case simdjson::STRING_ERROR:
        return fail("a string holds an invalid escape");
      case simdjson::NUMBER_ERROR:
        return fail("a number is malformed or out of range");
      case simdjson::MEMALLOC:
        return fail("there is not enough memory to read it");
      default:
        return fail("the text is not valid JSON");
    }
  }

  bool read(ondemand::value value, std::string_view key, std::size_t depth) {
    if (values_.size() == rules_.max_values) {
      return fail(fmt::format("it holds more than the limit of {} JSON values", rules_.max_values));
    }
    const std::size_t index = values_.size();
    std::string_view token = value.raw_json_token();
    while (!token.empty() && is_json_space(token.back())) {
      token.remove_suffix(1);
    }
    values_.push_back({.key = key, .source = token});
    end_ = token.data() + token.size();
    if (!token.starts_with('{') && !token.starts_with('[')) {
      return read_scalar(value, token, values_.back());
    }
    if (depth > rules_.max_depth) {
      return fail(fmt::format("it is nested deeper than the limit of {} levels", rules_.max_depth));
    }
    const bool is_object = token.starts_with('{');
    if (!(is_object ? read_members(value, index, depth) : read_items(value, index, depth))) {
      return false;
    }
    values_[index].type = is_object ? JsonType::object : JsonType::array;
    values_[index].descendants = static_cast<std::uint32_t>(values_.size() - index - 1);
    // Only white space stands between what was read last and the closing bracket.
    while (*end_++ <= ' ') {
    }
    values_[index].source = {token.data(), end_};
    return !is_object || rules_.allows_repeated_keys || has_distinct_keys(values_[index]);
  }

  bool read_scalar(ondemand::value value, std::string_view token, JsonValue& out) {
    out.text = token;
    if (token.starts_with('"')) {
      out.type = JsonType::string;
      if (token.find('\\') != std::string_view::npos) return ok(value.get_string().get(out.text));
      out.text = token.substr(1, token.size() - 2);
      if (token.size() < 2 || !token.ends_with('"')) return ok(simdjson::TAPE_ERROR);
      return ok(value.get_raw_json_string().error());
    }
    if (token == "null") return true;
    if (token == "true" || token == "false") {
      out.type = JsonType::boolean;
      return true;
    }
    out.type = JsonType::number;
    if (rules_.allows_huge_numbers) return is_json_number(token) || ok(simdjson::NUMBER_ERROR);
    return ok(value.get_double().error());
  }

  bool read_members(ondemand::value value, std::size_t index, std::size_t depth) {
    ondemand::object object;
    if (!ok(value.get_object().get(object))) return false;
    if (depth == rules_.unread_level) return skip(object);
    for (auto member : object) {
      std::string_view key;
      ondemand::value child;
      if (!ok(member.unescaped_key().get(key)) || !ok(member.value().get(child)) ||
          !read(child, key, depth + 1)) {
        return false;
      }
      ++values_[index].size;
    }
    return true;
  }

  bool read_items(ondemand::value value, std::size_t index, std::size_t depth) {
    ondemand::array array;
    if (!ok(value.get_array().get(array))) return false;
    if (depth == rules_.unread_level) return skip(array);
    for (auto item : array) {
      ondemand::value child;
      if (!ok(item.get(child)) || !read(child, {}, depth + 1)) return false;
      ++values_[index].size;
    }
    return true;
  }

  bool skip(auto& container) {
    std::string_view json;
    if (!ok(container.raw_json().get(json))) return false;
    // simdjson does not notice a text that ends just after the opening bracket.
    const std::size_t last = json.find_last_of("]}");
    if (last == std::string_view::npos) return ok(simdjson::TAPE_ERROR);
    end_ = json.data() + last;
    return true;
  }

  bool has_distinct_keys(const JsonValue& object) {
    keys_.clear();
    for (const JsonValue& member : object) {
      keys_.push_back(member.key);
    }
    // Most keys differ in length, which is the cheapest thing to order them by.
    std::sort(keys_.begin(), keys_.end(), [](std::string_view a, std::string_view b) {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    });
    const auto repeated = std::adjacent_find(keys_.begin(), keys_.end());
    return repeated == keys_.end() ||
           fail(fmt::format("the key `{}` is repeated", printable(*repeated)));
  }

  const JsonRules rules_;
  ondemand::parser parser_;
  const char* end_ = nullptr;  // of what was read last
  std::vector<JsonValue> values_;
  std::vector<std::string_view> keys_;
  Buffer wrapped_;
  std::string problem_;
};

JsonReader::JsonReader(const JsonRules& rules)
    : rules_(rules), impl_(std::make_unique<Impl>(rules)) {}
JsonReader::~JsonReader() = default;

Result<const JsonValue*> JsonReader::parse(Buffer& text) { return impl_->parse(padded(text)); }

Result<const JsonValue*> JsonReader::parse_padded(std::string_view text) {
  return impl_->parse(trim(text));
}

Result<const JsonValue*> JsonReader::parse_copy(std::string_view text) {
  copy_.clear();
  copy_.append(text);
  return parse(copy_);
}

void JsonReader::shrink() {
  impl_ = std::make_unique<Impl>(rules_);
  copy_ = Buffer();
}

}  // namespace exec_server
