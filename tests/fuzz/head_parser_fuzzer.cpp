// The input is what an origin sends. A head that is accepted is safe to pass on: written out and
// read again, it is the same head. An interim response before it, or trailers, change nothing.
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>

#include "http_runner/curl/head_parser.h"
#include "support/text.h"

namespace {

using namespace exec_server;

struct Parsed {
  bool operator==(const Parsed&) const = default;

  int status = 0;
  std::string status_text;
  Headers headers;
  std::optional<std::uint64_t> content_length;
};

// Line by line, as libcurl passes them on. Empty unless there is a whole head.
std::optional<Parsed> parse_head(std::string_view text) {
  HeadParser parser;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find('\n', at), text.size() - 1) + 1;
    if (parser.add_line(text.substr(at, end - at))) return std::nullopt;
    if (parser.bytes() != end) std::abort();
    at = end;
  }
  if (!parser.is_complete()) return std::nullopt;
  ResponseHead head = parser.take();
  return Parsed{head.status, std::move(head.status_text), std::move(head.headers),
                parser.content_length()};
}

std::string written_out(const Parsed& head, std::string_view line_end) {
  std::string text = fmt::format("HTTP/1.1 {} {}{}", head.status, head.status_text, line_end);
  for (const Header& header : head.headers) {
    text += fmt::format("{}: {}{}", header.name, header.value, line_end);
  }
  return text.append(line_end);
}

void check_fields(const Parsed& head) {
  if (head.status != 101 && (head.status < 200 || head.status > 999)) std::abort();
  if (!is_response_header_value(head.status_text)) std::abort();
  if (head.headers.size() > kMaxHeaderCount) std::abort();
  for (const auto& [name, value, capitals] : head.headers) {
    if (!is_http_token(name) || name != to_lower(name)) std::abort();
    if (!is_response_header_value(value) || value != trim(value)) std::abort();
  }
  const std::vector<std::string> lengths = header_items(head.headers, "content-length");
  const bool has_length =
      !lengths.empty() && find_header(head.headers, "transfer-encoding") == nullptr;
  if (head.content_length.has_value() != has_length) std::abort();
  for (const std::string& length : lengths) {
    if (has_length && parse_unsigned(length) != head.content_length) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  const std::optional<Parsed> head = parse_head(input);
  if (parse_head("HTTP/1.1 103 Early Hints\r\nContent-Length: 7\r\n\r\n" + input) != head) {
    std::abort();
  }
  if (!head) return 0;
  check_fields(*head);
  if (parse_head(input + "\r\nContent-Length: 7\r\n\r\n") != head) std::abort();
  for (const std::string_view line_end : {"\r\n", "\n"}) {
    if (parse_head(written_out(*head, line_end)) != head) std::abort();
  }
  return 0;
}
