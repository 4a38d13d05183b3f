#include "http_runner/recording/format/json_repair.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <charconv>

#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kEscapeSize = 6;

// The code unit of the \uXXXX that `text` starts with, or 0.
unsigned escaped_unit(std::string_view text) {
  if (text.size() < kEscapeSize || !text.starts_with("\\u")) return 0;
  unsigned unit = 0;
  const char* end = text.data() + kEscapeSize;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? unit : 0;
}

// Follows the parser, to know where it is when it fails.
class SyntaxErrorFinder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  bool null() override { return end_value(); }
  bool boolean(bool /*value*/) override { return end_value(); }
  bool number_integer(number_integer_t /*value*/) override { return end_value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return end_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return end_value();
  }
  bool string(string_t& /*value*/) override { return end_value(); }
  bool binary(binary_t& /*value*/) override { return end_value(); }
  bool start_object(std::size_t /*size*/) override { return enter(false); }
  bool start_array(std::size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    steps_.back().key = name;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& error) override {
    std::string cause = error.what();
    cause.erase(0, cause.find("] ") + 2);
    // The last token may be a credential, or megabytes long.
    const std::string quoted = "; last read: '" + token + "'";
    if (const std::size_t at = cause.find(quoted); at != std::string::npos) {
      cause.erase(at, quoted.size());
    }
    description = place() + printable(cause);
    return false;
  }

  std::string description;

 private:
  struct Step {
    bool is_array = false;
    std::size_t index = 0;
    std::string key;
  };

  bool enter(bool is_array) {
    constexpr std::size_t kMaxDepth = 1024;  // simdjson's
    steps_.push_back({.is_array = is_array});
    return steps_.size() <= kMaxDepth;
  }
  bool leave() {
    steps_.pop_back();
    return end_value();
  }
  bool end_value() {
    if (!steps_.empty()) ++steps_.back().index;
    return true;
  }

  std::string place() const {
    const bool is_in_entry = steps_.size() > 2 && steps_[1].key == "entries" && steps_[2].is_array;
    std::string path;
    for (std::size_t i = is_in_entry ? 3 : 0; i < steps_.size(); ++i) {
      if (steps_[i].is_array) {
        path += fmt::format("[{}]", steps_[i].index);
      } else if (!steps_[i].key.empty()) {
        path += (path.empty() ? "" : ".") + steps_[i].key;
      }
    }
    return (is_in_entry ? fmt::format("entry {}: ", steps_[2].index + 1) : "") +
           (path.empty() ? "" : fmt::format("near {}: ", printable(path)));
  }

  std::vector<Step> steps_;
};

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

std::string describe_syntax_error(std::string_view json) {
  SyntaxErrorFinder finder;
  nlohmann::json::sax_parse(json, &finder);
  if (!finder.description.empty()) return finder.description;
  return "it holds a whole number beyond 64 bits, or is nested deeper than 1024 levels";
}

}  // namespace exec_server::recording
