#include "http_runner/recording/match/difference.h"

#include <fmt/core.h>

#include <array>

#include "http_runner/credentials/evidence.h"
#include "http_runner/credentials/known_values.h"
#include "support/json/canonical.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kPointsShown = 3;
constexpr std::size_t kMostBodyPoints = 20;
constexpr std::size_t kLongestQuote = 60;

bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80;
}

// The part of a long text that lies around `at`.
std::string quote_around(std::string_view text, std::size_t at) {
  std::size_t start = text.size() <= kLongestQuote ? 0 : at - std::min(at, kLongestQuote / 2);
  std::size_t end = std::min(start + kLongestQuote, text.size());
  while (start > 0 && is_inside_character(text, start)) {
    --start;
  }
  while (end < start + 2 * kLongestQuote && is_inside_character(text, end)) {
    ++end;
  }
  return fmt::format("{}{}{}", start > 0 ? "..." : "",
                     printable(json_string(part_of(text, {start, end})), 8 * kLongestQuote),
                     end < text.size() ? "..." : "");
}

class Comparison {
 public:
  explicit Comparison(const TextSet& secrets) : secrets_(secrets) {}

  Difference finish() {
    if (count_ > kPointsShown) result_.text += "; and more";
    return std::move(result_);
  }

  // Either may be null, but not both.
  void compare_traits(const Trait* recorded, const Trait* requested) {
    const Trait& trait = recorded != nullptr ? *recorded : *requested;
    const bool has_both = recorded != nullptr && requested != nullptr;
    if (has_both && recorded->value == requested->value) return;
    const auto add_named = [&](std::string_view kind, std::size_t weight) {
      add(weight,
          fmt::format("the {} `{}` {}", kind, printable(trait.name),
                      has_both ? contrast(trait.name, recorded->value, requested->value)
                               : std::string(verb(recorded != nullptr, requested != nullptr))));
    };
    switch (trait.aspect) {
      case Aspect::path:
        return add_once(100, "the path differs");
      case Aspect::method:
        return add(60, "the method differs");
      case Aspect::origin:
        return add(40, "the scheme, host or port differs");
      case Aspect::query:
        return add_named("query parameter", 2);
      case Aspect::header:
        return add_named("header", 2);
      case Aspect::operation:
        return add_named("header", 5);
      case Aspect::form:
        return add_named("form field", 2);
      case Aspect::range:
        return add(2, "the Range header differs");
      case Aspect::session:
        return add(3, fmt::format("it belongs to another {} session", trait.name));
      case Aspect::json:
        if (has_both) return compare_documents(recorded->value, requested->value);
        break;
      case Aspect::body:
        if (has_both) return compare_bytes(recorded->value, requested->value);
        break;
    }
    add_once(kMostBodyPoints, "the body differs");
  }

 private:
  static std::string_view verb(bool is_recorded, bool is_requested) {
    if (is_recorded && is_requested) return "differs";
    return is_recorded ? "is missing" : "was not recorded";
  }

  // Misses end up in logs, so credentials go before a text is cut, which could hide what they are.
  std::string contrast(std::string_view name, std::string_view recorded,
                       std::string_view requested) const {
    // Comparing is cheap, and only the first points are shown.
    if (count_ >= kPointsShown || is_named_credential(name, recorded) ||
        is_named_credential(name, requested))
      return "differs";
    constexpr std::size_t kMargin = 32 * kKiB;  // more than any credential has
    const auto first_difference = [](std::string_view a, std::string_view b) {
      return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    };
    const std::size_t far = first_difference(recorded, requested),
                      start = far - std::min(far, kMargin);
    const auto clean = [&](std::string_view text) {
      return without_credentials(hide_secrets(text.substr(start, 2 * kMargin), secrets_),
                                 kRedacted);
    };
    const std::string old_text = clean(recorded), new_text = clean(requested);
    if (old_text == new_text) return "differs in a credential";
    const std::size_t at = first_difference(old_text, new_text);
    return fmt::format("is {} instead of {}", quote_around(new_text, at),
                       quote_around(old_text, at));
  }

  void add(std::size_t weight, const std::string& point) {
    result_.distance += weight;
    if (++count_ <= kPointsShown) result_.text += (count_ > 1 ? "; " : "") + point;
    last_point_ = point;
  }

  // A repeat adds a little, so that of two wrong paths the one that shares more is nearer.
  void add_once(std::size_t weight, const std::string& point) {
    if (point != last_point_) return add(weight, point);
    ++result_.distance;
  }

  void compare_bytes(std::string_view recorded, std::string_view requested) {
    const auto first =
        std::mismatch(recorded.begin(), recorded.end(), requested.begin(), requested.end()).first;
    const bool is_text = is_utf8(recorded) && is_utf8(requested);
    add(kMostBodyPoints / 2,
        fmt::format("the body differs from byte {}{}", first - recorded.begin(),
                    is_text ? ", where it " + contrast("", recorded, requested) : ""));
  }

  void compare_documents(std::string_view recorded, std::string_view requested) {
    std::array<JsonReader, 2> readers = {JsonReader(kMatchedJson), JsonReader(kMatchedJson)};
    const auto old_root = readers[0].parse_copy(recorded);
    const auto new_root = readers[1].parse_copy(requested);
    if (!old_root || !new_root) return compare_bytes(recorded, requested);
    compare_values(*old_root, *new_root, "");
  }

  void compare_values(const JsonValue* recorded, const JsonValue* requested,
                      const std::string& pointer) {
    const bool has_both = recorded != nullptr && requested != nullptr;
    if (has_both && recorded->type == requested->type) {
      if (recorded->is_container()) return compare_children(*recorded, *requested, pointer);
      if (recorded->text == requested->text) return;
    }
    if (++body_points_ > kMostBodyPoints) return;
    const std::string place =
        pointer.empty() ? "the body" : "the body at " + printable(pointer, kKiB);
    // Many APIs name the operation there, and another one is another request altogether.
    const std::size_t weight = pointer == "/method" ? 5 : 1;
    if (has_both && !recorded->is_container() && !requested->is_container()) {
      // The name of an item is that of its list.
      const std::string_view path =
          std::string_view(pointer).substr(0, pointer.find_last_not_of("/0123456789") + 1);
      const std::string_view name = path.substr(path.rfind('/') + 1);
      const bool are_strings = recorded->is(JsonType::string) && requested->is(JsonType::string);
      const auto quote = [](const JsonValue* value) {
        return printable(canonical_json(*value), kLongestQuote);
      };
      if (are_strings)
        return add(weight,
                   fmt::format("{} {}", place, contrast(name, recorded->text, requested->text)));
      if (read_name(name) == NameSays::nothing &&
          !looks_random(recorded->text, kLongestQuote / 3) &&
          !looks_random(requested->text, kLongestQuote / 3)) {
        return add(weight,
                   fmt::format("{} is {} instead of {}", place, quote(requested), quote(recorded)));
      }
    }
    add(weight, fmt::format("{} {}", place, verb(recorded != nullptr, requested != nullptr)));
  }

  // Both are canonical, so their keys are sorted. Those of an array are all empty.
  void compare_children(const JsonValue& recorded, const JsonValue& requested,
                        const std::string& pointer) {
    auto left = recorded.begin();
    auto right = requested.begin();
    for (std::size_t index = 0; body_points_ <= kMostBodyPoints; ++index) {
      const JsonValue* a = left != recorded.end() ? &*left : nullptr;
      const JsonValue* b = right != requested.end() ? &*right : nullptr;
      if (a == nullptr && b == nullptr) return;
      if (a != nullptr && b != nullptr && a->key != b->key) (a->key < b->key ? b : a) = nullptr;
      const std::string step = recorded.is(JsonType::array)
                                   ? std::to_string(index)
                                   : printable((a != nullptr ? a : b)->key, kLongestQuote);
      compare_values(a, b, extend_pointer(pointer, step));
      if (a != nullptr) ++left;
      if (b != nullptr) ++right;
    }
  }

  const TextSet& secrets_;
  Difference result_;
  std::size_t count_ = 0;
  std::size_t body_points_ = 0;
  std::string last_point_;
};

}  // namespace

Difference compare(const std::vector<Trait>& recorded, const std::vector<Trait>& requested,
                   const TextSet& secrets) {
  Comparison comparison(secrets);
  const auto place = [](const Trait* trait) { return std::tie(trait->aspect, trait->name); };
  for (std::size_t left = 0, right = 0; left < recorded.size() || right < requested.size();) {
    const Trait* a = left < recorded.size() ? &recorded[left] : nullptr;
    const Trait* b = right < requested.size() ? &requested[right] : nullptr;
    if (a != nullptr && b != nullptr && place(a) != place(b)) {
      (place(a) < place(b) ? b : a) = nullptr;
    }
    comparison.compare_traits(a, b);
    left += a != nullptr ? 1 : 0;
    right += b != nullptr ? 1 : 0;
  }
  return comparison.finish();
}

}  // namespace exec_server::recording
