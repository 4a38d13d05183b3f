#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/headers.h"

// The small pieces of HTTP syntax that recording and matching share.
namespace exec_server::recording {

struct Parameter {
  std::string name;
  std::string value;
};

// The decoded items of a query or a form.
std::vector<Parameter> parse_parameters(std::string_view text);

// Empty when there is none.
std::string_view content_type(const Headers& headers);

// The value of `name`, such as "charset", as a part of `type`. Empty when there is none.
std::string_view type_parameter(std::string_view type, std::string_view name);

// Whether the body is a URL-encoded form. Clients send JSON under that type too.
bool is_form(const Headers& headers, std::string_view body);

bool starts_like_json(std::string_view body);

// Whether `body` would read differently as UTF-8 than in the charset that the headers name.
bool depends_on_charset(const Headers& headers, std::string_view body);

}  // namespace exec_server::recording
