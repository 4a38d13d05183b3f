#include "support/json/reader.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <vector>

#include "support/text.h"

namespace exec_server {

namespace ondemand = simdjson::ondemand;

std::string_view describe(JsonType type) {
  switch (type) {
    case JsonType::null:
      return "null";
    case JsonType::boolean:
      return "a boolean";
    case JsonType::number:
      return "a number";
    case JsonType::string:
      return "a string";
    case JsonType::array:
      return "an array";
    case JsonType::object:
      break;
  }
  return "an object";
}

std::optional<std::uint64_t> JsonValue::as_unsigned() const {
  return type == JsonType::number ? parse_unsigned(text) : std::nullopt;
}

const JsonValue* JsonValue::find(std::string_view name) const {
  if (type != JsonType::object) return nullptr;
  for (const JsonValue& member : *this) {
    if (member.key == name) return &member;
  }
  return nullptr;
}

class JsonReader::Impl {
 public:
  Result<const JsonValue*> parse(Buffer& text) {
    values_.clear();
    text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    std::memset(text.data() + text.size(), ' ', simdjson::SIMDJSON_PADDING);
    const std::string_view json = trim(text.view());
    if (json.empty()) return Error{"the message is empty"};
    if (json.front() != '{' && json.front() != '[') return parse_scalar(json);

    ondemand::document document;
    ondemand::value root;
    if (!ok(parser_.iterate(json.data(), json.size(), json.size() + simdjson::SIMDJSON_PADDING)
                .get(document)) ||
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
    auto array = parse(wrapped_);
    if (!array) return array;
    if ((*array)->size != 1) return Error{"more follows the JSON value"};
    return *array + 1;
  }

  bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  bool ok(simdjson::error_code error) {
    switch (error) {
      case simdjson::SUCCESS:
        return true;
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
    if (values_.size() == kMaxValues) {
      return fail(fmt::format("it holds more than the limit of {} JSON values", kMaxValues));
    }
    const std::size_t index = values_.size();
    values_.push_back({.key = key});
    const std::string_view token = trim(value.raw_json_token());
    if (!token.starts_with('{') && !token.starts_with('[')) {
      return read_scalar(value, token, values_.back());
    }
    if (depth > kMaxDepth) {
      return fail(fmt::format("it is nested deeper than the limit of {} levels", kMaxDepth));
    }
    const bool is_object = token.starts_with('{');
    if (!(is_object ? read_members(value, index, depth) : read_items(value, index, depth))) {
      return false;
    }
    values_[index].type = is_object ? JsonType::object : JsonType::array;
    values_[index].descendants = static_cast<std::uint32_t>(values_.size() - index - 1);
    return !is_object || has_distinct_keys(values_[index]);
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
    return ok(value.get_double().error());
  }

  bool read_members(ondemand::value value, std::size_t index, std::size_t depth) {
    ondemand::object object;
    if (!ok(value.get_object().get(object))) return false;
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
    for (auto item : array) {
      ondemand::value child;
      if (!ok(item.get(child)) || !read(child, {}, depth + 1)) return false;
      ++values_[index].size;
    }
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

  ondemand::parser parser_;
  std::vector<JsonValue> values_;
  std::vector<std::string_view> keys_;
  Buffer wrapped_;
  std::string problem_;
};

JsonReader::JsonReader() : impl_(std::make_unique<Impl>()) {}
JsonReader::~JsonReader() = default;

Result<const JsonValue*> JsonReader::parse(Buffer& text) { return impl_->parse(text); }

void JsonReader::shrink() { impl_ = std::make_unique<Impl>(); }

}  // namespace exec_server
