#include "http_runner/recording/format/http_text.h"

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server::recording {

std::vector<Parameter> parse_parameters(std::string_view text) {
  const auto decode = [](std::string_view part) {
    return percent_decode(replace_all(part, "+", " "));
  };
  std::vector<Parameter> parameters;
  for (const std::string_view item : split_at(text, '&')) {
    if (item.empty()) continue;
    const std::size_t equals = std::min(item.find('='), item.size());
    parameters.push_back(
        {decode(item.substr(0, equals)), decode(item.substr(std::min(equals + 1, item.size())))});
  }
  return parameters;
}

std::string_view content_type(const Headers& headers) {
  const std::string* type = find_header(headers, "content-type");
  return type != nullptr ? std::string_view(*type) : std::string_view();
}

std::string_view type_parameter(std::string_view type, std::string_view name) {
  for (const std::string_view item : split_list(type, ';')) {
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) continue;
    if (!equals_ignoring_case(trim(item.substr(0, equals)), name)) continue;
    const std::string_view value = trim(item.substr(equals + 1));
    const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
    return is_quoted ? value.substr(1, value.size() - 2) : value;
  }
  return {};
}

bool is_form(const Headers& headers, std::string_view body) {
  return to_lower(content_type(headers)).starts_with("application/x-www-form-urlencoded") &&
         !starts_like_json(body);
}

bool starts_like_json(std::string_view body) {
  return trim(body).starts_with('{') || trim(body).starts_with('[');
}

bool depends_on_charset(const Headers& headers, std::string_view body) {
  const std::string charset = to_lower(type_parameter(content_type(headers), "charset"));
  if (charset.empty() || charset == "utf-8" || charset == "utf8") return false;
  return charset.starts_with("utf-16") || std::any_of(body.begin(), body.end(), [](char c) {
           return static_cast<unsigned char>(c) > 0x7F;
         });
}

}  // namespace exec_server::recording
