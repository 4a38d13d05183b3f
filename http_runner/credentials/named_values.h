#pragma once

#include <functional>

#include "http_runner/credentials/text_set.h"

namespace exec_server {

// How the values in a text end.
enum class TextKind : std::uint8_t { form, url, program, other };

struct NamedValue {
  enum class Place : std::uint8_t {
    parameter,  // of a query or a form; also a header
    cookie,
    member,      // of JSON
    element,     // of XML; also an attribute
    assignment,  // NAME=VALUE anywhere else
  };

  std::string_view name;
  TextSpan span;
  Place place = Place::parameter;
  std::string_view header;  // of a cookie
};

// Calls `take` with the values that have a name which `is_wanted`. Nothing is parsed, so this also
// works on events, on lines of JSON and on a body that was cut off.
void find_named_values(std::string_view text, TextKind kind,
                       const std::function<bool(std::string_view name)>& is_wanted,
                       const std::function<void(const NamedValue&)>& take);

}  // namespace exec_server
