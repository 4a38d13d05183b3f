#include "net/http_request_parser.h"

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {

namespace http = boost::beast::http;

bool IncomingRequest::lists(std::string_view header, std::string_view item) const {
  return is_listed(header_items(headers, header), item);
}

bool IncomingRequest::asks_for_websocket() const {
  return !is_http_1_0 && lists("upgrade", "websocket") && lists("connection", "upgrade");
}

struct HttpRequestParser::Impl {
  http::request_parser<http::buffer_body> parser;
};

HttpRequestParser::HttpRequestParser() : impl_(std::make_unique<Impl>()) {
  impl_->parser.header_limit(kMaxHeadSize);
  impl_->parser.body_limit(std::numeric_limits<std::uint64_t>::max());  // the caller's business
}

HttpRequestParser::~HttpRequestParser() = default;

bool HttpRequestParser::has_head() const { return impl_->parser.is_header_done(); }
bool HttpRequestParser::is_done() const { return impl_->parser.is_done(); }

Result<std::size_t, MalformedRequest> HttpRequestParser::feed(std::string_view input) {
  auto& parser = impl_->parser;
  // RFC 9112 asks servers to put up with an empty line before a request.
  if (!parser.got_some() && input.starts_with("\r\n")) return std::size_t{2};
  if (input.empty()) return std::size_t{0};

  const bool had_head = has_head();
  // Beast 1.81 fails an assertion if it sees a last chunk twice before the shortest could be whole.
  constexpr std::string_view kLastChunk = "0\r\n\r\n";
  if (had_head && parser.chunked() && input.starts_with('0') && input.size() < kLastChunk.size()) {
    return std::size_t{0};
  }
  input = input.substr(0, kMaxHeadSize);
  auto& room = parser.get().body();
  room.size = had_head ? input.size() : 0;
  room.data = had_head ? request_.body.prepare(input.size()) : nullptr;
  boost::system::error_code error;
  const std::size_t used = parser.put(boost::asio::buffer(input), error);
  if (had_head) request_.body.commit(input.size() - room.size);

  const bool is_stuck = error == http::error::need_more && used == 0;
  if (error == http::error::header_limit || (is_stuck && input.size() == kMaxHeadSize)) {
    return MalformedRequest{431,
                            "the request's headers pass the limit of " + format_size(kMaxHeadSize)};
  }
  if (error && error != http::error::need_more) {
    return MalformedRequest{400, "the HTTP request is malformed", error.message()};
  }
  if (!had_head && has_head()) {
    if (auto refusal = take_head()) return std::move(*refusal);
  }
  return used;
}

std::optional<MalformedRequest> HttpRequestParser::take_head() {
  const auto& parser = impl_->parser;
  const auto& head = parser.get();
  request_.method = head.method_string();
  request_.target = head.target();
  request_.is_http_1_0 = head.version() == 10;
  request_.keeps_alive = parser.keep_alive() && !request_.is_http_1_0;
  if (const auto length = parser.content_length()) request_.content_length = *length;
  for (const auto& field : head) {
    request_.headers.push_back(Header::spelt(field.name_string(), std::string(field.value())));
  }

  const std::size_t hosts = head.count(http::field::host);
  if (hosts > 1 || (hosts == 0 && !request_.is_http_1_0)) {
    return MalformedRequest{400, "the HTTP request must have exactly one Host header"};
  }
  // Beast takes any other coding for "no body", and would read the body as the next request.
  if (head.count(http::field::transfer_encoding) > 0 &&
      header_items(request_.headers, "transfer-encoding") != std::vector<std::string>{"chunked"}) {
    return MalformedRequest{400, "the only Transfer-Encoding supported is chunked"};
  }
  split_absolute_form();
  return std::nullopt;
}

// By RFC 9112, the host of such a target takes the place of the Host header.
void HttpRequestParser::split_absolute_form() {
  std::string& target = request_.target;
  const std::size_t colon = target.find("://");
  if (colon == std::string::npos || !is_http_token(target.substr(0, colon))) return;
  request_.origin = target.substr(0, target.find_first_of("/\\?#", colon + 3));
  target.erase(0, request_.origin.size());
  if (!target.starts_with('/')) target.insert(0, "/");
  remove_header(request_.headers, "host");
  request_.headers.push_back(
      {"host", request_.origin.substr(request_.origin.find_last_of("/@") + 1)});
}

std::string format_response_head(int status, std::string_view phrase, const Headers& headers) {
  std::string head = "HTTP/1.1 " + std::to_string(status) + " ";
  head.reserve(memory_size(headers) + 128);
  head.append(phrase.empty() ? reason_phrase(status) : phrase).append("\r\n");
  for (const Header& header : headers) {
    head.append(header.spelling()).append(": ").append(header.value).append("\r\n");
  }
  return head;
}

std::string_view reason_phrase(int status) {
  const http::status known = http::int_to_status(static_cast<unsigned>(status));
  if (known == http::status::unknown) return "";
  return http::obsolete_reason(known);
}

}  // namespace exec_server
