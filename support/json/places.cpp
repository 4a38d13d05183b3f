#include "support/json/places.h"

#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::string_view kEveryStep = "\xFF";  // not UTF-8, so no key

std::string step_to(const JsonValue& parent, const JsonValue& child, std::size_t index) {
  return parent.is(JsonType::array) ? std::to_string(index) : std::string(child.key);
}

}  // namespace

void JsonPlaces::add_pointer(std::string_view pointer) {
  JsonPlaces* place = this;
  for (const std::string_view step : split_at(pointer.substr(1), '/')) {
    place = &place->steps_[step == "*" ? std::string(kEveryStep)
                                       : replace_all(replace_all(step, "~1", "/"), "~0", "~")];
  }
  place->is_in_set_ = true;
}

void JsonPlaces::add(const JsonPlaces& other) {
  is_in_set_ = is_in_set_ || other.is_in_set_;
  for (const auto& [step, places] : other.steps_) {
    steps_[step].add(places);
  }
}

JsonPlaces JsonPlaces::of_strings(const JsonValue& value, std::string_view part) {
  JsonPlaces places;
  places.is_in_set_ = value.is(JsonType::string) && value.text.find(part) != std::string_view::npos;
  std::size_t index = 0;
  for (const JsonValue& child : value) {
    JsonPlaces inner = of_strings(child, part);
    if (!inner.empty()) places.steps_.emplace(step_to(value, child, index), std::move(inner));
    ++index;
  }
  return places;
}

void JsonPlaces::find(const JsonValue& value, JsonValues& found) const {
  if (is_in_set_) return found.push_back(&value);
  if (steps_.empty()) return;
  const auto every = steps_.find(kEveryStep);
  std::size_t index = 0;
  for (const JsonValue& child : value) {
    for (const auto step : {every, steps_.find(step_to(value, child, index++))}) {
      if (step != steps_.end()) step->second.find(child, found);
    }
  }
}

std::weak_ordering JsonPlaces::operator<=>(const JsonPlaces& other) const {
  return std::tie(is_in_set_, steps_) <=> std::tie(other.is_in_set_, other.steps_);
}

std::string extend_pointer(std::string_view pointer, std::string_view key) {
  return std::string(pointer) + '/' + replace_all(replace_all(key, "~", "~0"), "/", "~1");
}

}  // namespace exec_server
