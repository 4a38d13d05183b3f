#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/json/reader.h"

namespace exec_server {

using JsonValues = std::vector<const JsonValue*>;

// A set of places in JSON documents. It is a tree, so finding all of them takes one walk.
class JsonPlaces {
 public:
  // A step that is `*` stands for every member or item.
  void add_pointer(std::string_view pointer);
  void add(const JsonPlaces& other);
  // The places of the strings in `value` that hold `part`.
  static JsonPlaces of_strings(const JsonValue& value, std::string_view part);

  // Not defaulted, because Clang 14 cannot do that for a type that holds itself.
  std::weak_ordering operator<=>(const JsonPlaces& other) const;
  bool empty() const { return !is_in_set_ && steps_.empty(); }
  // Appends the values of `value` that stand at these places.
  void find(const JsonValue& value, JsonValues& found) const;

 private:
  bool is_in_set_ = false;
  std::map<std::string, JsonPlaces, std::less<>> steps_;
};

// `pointer` with one more step.
std::string extend_pointer(std::string_view pointer, std::string_view key);

}  // namespace exec_server
