#include "tests/common/http_message.h"

#include <fmt/core.h>

#include "support/text.h"

namespace exec_server::test {
namespace {

// Returns the first line.
std::string parse_head(std::string_view head, Fields& headers) {
  const std::vector<std::string_view> lines = split_list(head, '\n');
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::size_t colon = lines[i].find(':');
    headers.emplace_back(to_lower(lines[i].substr(0, colon)), trim(lines[i].substr(colon + 1)));
  }
  return std::string(lines.at(0));
}

}  // namespace

std::optional<std::string> HttpMessage::header(std::string_view name) const {
  const std::vector<std::string> values = header_values(name);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::vector<std::string> HttpMessage::header_values(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& field : headers) {
    if (equals_ignoring_case(field.first, name)) values.push_back(field.second);
  }
  return values;
}

std::string format_head(const std::string& first_line, const Fields& headers) {
  std::string head = first_line + "\r\n";
  for (const auto& [name, value] : headers) {
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

std::string format_chunk(std::string_view bytes) {
  return fmt::format("{:x}\r\n", bytes.size()).append(bytes).append("\r\n");
}

HttpRequest read_request_head(ByteStream& stream) {
  HttpRequest request;
  request.head = stream.read_until("\r\n\r\n");
  const std::string first_line = parse_head(request.head, request.headers);
  const std::vector<std::string_view> words = split_list(first_line, ' ');
  request.method = words.at(0);
  request.target = words.at(1);
  return request;
}

HttpResponse read_response_head(ByteStream& stream, Duration limit) {
  HttpResponse response;
  const std::string first_line = parse_head(stream.read_until("\r\n\r\n", limit), response.headers);
  if (!first_line.starts_with("HTTP/1.")) {
    throw std::runtime_error("not a status line: " + printable(first_line));
  }
  response.status = std::stoi(first_line.substr(9));
  return response;
}

BodyReader::BodyReader(const HttpRequest& request) : BodyReader(request, false) {}

BodyReader::BodyReader(const HttpResponse& response) : BodyReader(response, true) {
  if (response.status < 200 || response.status == 204 || response.status == 304) finished_ = true;
}

BodyReader::BodyReader(const HttpMessage& message, bool may_end_at_close)
    : chunked_(message.header("transfer-encoding").value_or("").ends_with("chunked")) {
  if (const auto length = message.header("content-length")) remaining_ = std::stoull(*length);
  finished_ = !chunked_ && (remaining_ ? *remaining_ == 0 : !may_end_at_close);
}

std::string BodyReader::read_piece(ByteStream& stream, Duration limit) {
  if (finished_) return {};
  std::string piece;
  if (chunked_) {
    piece = stream.read_exactly(std::stoull(stream.read_until("\r\n", limit), nullptr, 16));
    while (!stream.read_until("\r\n").empty()) {
      // Trailers are skipped.
    }
  } else {
    piece = stream.read_some(remaining_.value_or(1 << 20), limit);
    if (remaining_ && piece.empty()) throw Closed("the body is shorter than its Content-Length");
    if (remaining_) *remaining_ -= piece.size();
  }
  finished_ = piece.empty() || (!chunked_ && remaining_ == 0);
  return piece;
}

std::string BodyReader::read_rest(ByteStream& stream) {
  std::string body;
  while (!finished_) {
    body += read_piece(stream);
  }
  return body;
}

}  // namespace exec_server::test
