#include "http_runner/curl/head_parser.h"

#include <fmt/core.h>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kUsualHeaderCount = 12;

Failure malformed_head(std::string_view problem) {
  return {ErrorKind::protocol, fmt::format("the response is not valid HTTP: {}", problem)};
}

}  // namespace

Failure too_many_headers() {
  return {ErrorKind::too_large,
          fmt::format("the response's headers pass the limit of {} headers or {}", kMaxHeaderCount,
                      format_size(kMaxHeaderBytes))};
}

std::optional<Failure> HeadParser::add_line(std::string_view line) {
  bytes_ += line.size();
  ++lines_;
  if (bytes_ > kMaxHeaderBytes || head_.headers.size() > kMaxHeaderCount) {
    return too_many_headers();
  }
  // libcurl 8 also passes on a line that the end of the connection has cut short.
  if (is_complete_ || !line.ends_with('\n')) return std::nullopt;
  line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (head_.status == 0) return add_status_line(line);
  return line.empty() ? end_head() : add_header(line);
}

std::optional<Failure> HeadParser::add_status_line(std::string_view line) {
  const std::string_view rest = trim(line.substr(std::min(line.find(' '), line.size())));
  const std::string_view code = rest.substr(0, rest.find(' '));
  const std::uint64_t status = parse_unsigned(code).value_or(0);
  if (!line.starts_with("HTTP/") || code.size() != 3 || status < 100) {
    return malformed_head("its status line is malformed");
  }
  head_.status = static_cast<int>(status);
  if (is_response_header_value(rest)) head_.status_text = trim(rest.substr(code.size()));
  head_.headers.reserve(kUsualHeaderCount);
  return std::nullopt;
}

std::optional<Failure> HeadParser::add_header(std::string_view line) {
  if (!is_response_header_value(line)) return malformed_head("a header holds a NUL or a lone CR");
  const bool is_folded = line[0] == ' ' || line[0] == '\t';
  if (is_folded && !head_.headers.empty()) {
    std::string& value = head_.headers.back().value;
    if (!value.empty() && !trim(line).empty()) value += ' ';
    value += trim(line);
    return std::nullopt;
  }
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos || !is_http_token(line.substr(0, colon))) {
    return malformed_head("a header's name is malformed");
  }
  head_.headers.push_back(
      Header::spelt(line.substr(0, colon), std::string(trim(line.substr(colon + 1)))));
  return std::nullopt;
}

std::optional<Failure> HeadParser::end_head() {
  if (head_.status < 200 && head_.status != 101) {
    head_ = {};
    return std::nullopt;
  }
  // libcurl would go by the last length or by its first digits, and ignore one that overflows.
  std::optional<std::uint64_t> agreed;
  for (const Header& header : head_.headers) {
    if (header.name != "content-length") continue;
    for (const std::string_view item : split_list(header.value)) {
      const auto length = parse_unsigned(item);
      if (!length || *length > INT64_MAX || length != agreed.value_or(*length)) {
        return malformed_head("its Content-Length is not one number");
      }
      agreed = length;
    }
  }
  if (find_header(head_.headers, "transfer-encoding") == nullptr) content_length_ = agreed;
  is_complete_ = true;
  return std::nullopt;
}

}  // namespace exec_server
