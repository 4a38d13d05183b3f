#pragma once

#include <optional>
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

std::string_view content_type(const Headers& headers);  // empty if there is none

// The value of `name`, such as "charset", as a part of `type`. Empty when there is none.
std::string_view type_parameter(std::string_view type, std::string_view name);

// Whether the body is a URL-encoded form. Clients send JSON under that type too.
bool is_form(const Headers& headers, std::string_view body);

// A part of a multipart body, as views of that body.
struct FormPart {
  std::string_view name;
  std::optional<std::string_view> file_name;
  std::string_view content;
};

// Empty unless `type` is a multipart type.
std::string_view multipart_boundary(std::string_view type);

// Empty unless the body is a whole form of the type multipart/form-data.
std::vector<FormPart> parse_multipart(const Headers& headers, std::string_view body);

bool starts_like_json(std::string_view body);

// Whether `body` would read differently as UTF-8 than in the charset that the headers name.
bool depends_on_charset(const Headers& headers, std::string_view body);

inline bool has_control_character(std::string_view text) { return !is_header_value(text); }

// Whether a 304 is an answer to a request with these headers.
bool is_conditional(const Headers& headers);

bool is_json_lines(const Headers& headers);

}  // namespace exec_server::recording
