#include "http_runner/recording/http_text.h"

#include "protocol/url.h"
#include "support/text.h"

namespace exec_server::recording {

namespace {

// At each semicolon. A quoted value, such as a file name, may hold one.
std::vector<std::string_view> split_outside_quotes(std::string_view text) {
  std::vector<std::string_view> items;
  bool is_quoted = false;
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ';' && !is_quoted)) {
      items.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return items;
}

}  // namespace

std::vector<Parameter> parse_parameters(std::string_view text) {
  std::vector<Parameter> parameters;
  for (const std::string_view item : split_at(text, '&')) {
    if (item.empty()) continue;
    const std::size_t equals = std::min(item.find('='), item.size());
    parameters.push_back({form_decode(item.substr(0, equals)),
                          form_decode(item.substr(std::min(equals + 1, item.size())))});
  }
  return parameters;
}

std::string_view content_type(const Headers& headers) {
  return header_value(headers, "content-type");
}

std::string_view type_parameter(std::string_view type, std::string_view name) {
  for (const std::string_view item : split_outside_quotes(type)) {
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

std::string_view multipart_boundary(std::string_view type) {
  return to_lower(type).starts_with("multipart/") ? type_parameter(type, "boundary") : "";
}

std::vector<FormPart> parse_multipart(const Headers& headers, std::string_view body) {
  constexpr std::size_t kMostParts = 100'000;
  constexpr std::size_t kNone = std::string_view::npos;
  if (media_type(headers) != "multipart/form-data") return {};
  const std::string separator = "\r\n--" + std::string(multipart_boundary(content_type(headers)));
  const std::size_t first = body.find(std::string_view(separator).substr(2));
  if (first == kNone) return {};
  std::vector<FormPart> parts;
  for (body.remove_prefix(first + separator.size() - 2); !body.starts_with("--");) {
    const std::size_t end = body.find(separator);
    const std::size_t head_size = body.substr(0, end).find("\r\n\r\n");
    if (end == kNone || head_size == kNone || parts.size() == kMostParts) return {};
    FormPart& part = parts.emplace_back();
    part.content = body.substr(0, end).substr(head_size + 4);
    for (const std::string_view line : split_list(body.substr(0, head_size), '\n')) {
      if (!to_lower(line).starts_with("content-disposition:")) continue;
      part.name = type_parameter(line, "name");
      const std::string_view file_name = type_parameter(line, "filename");
      if (file_name.data() != nullptr) part.file_name = file_name;
    }
    if (part.name.empty()) return {};
    body.remove_prefix(end + separator.size());
  }
  return parts;
}

bool starts_like_json(std::string_view body) {
  return trim(body).starts_with('{') || trim(body).starts_with('[');
}

bool depends_on_charset(const Headers& headers, std::string_view body) {
  const std::string charset = to_lower(type_parameter(content_type(headers), "charset"));
  if (charset.empty() || charset == "utf-8" || charset == "utf8") return false;
  return charset.starts_with("utf-16") || !is_ascii(body);
}

bool is_conditional(const Headers& headers) {
  return find_header(headers, "if-none-match") != nullptr ||
         find_header(headers, "if-modified-since") != nullptr;
}

bool is_json_lines(const Headers& headers) {
  const std::string type = media_type(headers);
  return type.ends_with("ndjson") || type.ends_with("jsonl") || type.ends_with("jsonlines");
}

}  // namespace exec_server::recording
