#include "net/http_response_parser.h"

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {

struct HttpResponseParser::Impl {
  Impl() {
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  boost::beast::http::response_parser<boost::beast::http::buffer_body> parser;
};

HttpResponseParser::HttpResponseParser() : impl_(std::make_unique<Impl>()) {}
HttpResponseParser::~HttpResponseParser() = default;

bool HttpResponseParser::has_head() const { return impl_->parser.is_header_done(); }
bool HttpResponseParser::is_done() const { return impl_->parser.is_done(); }
bool HttpResponseParser::may_end_here() const {
  return has_head() && (is_done() || impl_->parser.need_eof());
}

std::optional<Error> HttpResponseParser::feed(std::string_view input, Buffer& body) {
  unparsed_.append(input);
  std::string_view left = unparsed_.view();
  while (!left.empty() && !is_done()) {
    const bool had_head = has_head();
    // Beast 1.81 fails an assertion if it sees a last chunk twice before the shortest could be
    // whole.
    if (had_head && impl_->parser.chunked() && left.starts_with('0') && left.size() < 5) break;
    auto& room = impl_->parser.get().body();
    room.size = left.size();
    room.data = body.prepare(left.size());
    boost::system::error_code error;
    const std::size_t used = impl_->parser.put(boost::asio::buffer(left), error);
    body.commit(left.size() - room.size);
    left.remove_prefix(used);
    if (!had_head) head_size_ += used;
    if (error && error != boost::beast::http::error::need_more) return Error{error.message()};
    if (used == 0) break;
    const unsigned status = impl_->parser.get().result_int();
    if (has_head() && status < 200 && status != 101) impl_ = std::make_unique<Impl>();
  }
  unparsed_.drop_front(unparsed_.size() - left.size());
  if (head_size_ > kMaxHeaderBytes || (!is_done() && unparsed_.size() > kMaxHeaderBytes)) {
    return Error{"its headers pass the limit of " + format_size(kMaxHeaderBytes)};
  }
  return std::nullopt;
}

ResponseHead HttpResponseParser::head() const {
  const auto& parsed = impl_->parser.get();
  ResponseHead head{static_cast<int>(parsed.result_int()), {}, std::string(parsed.reason())};
  for (const auto& field : parsed) {
    head.headers.push_back(Header::spelt(field.name_string(), std::string(field.value())));
  }
  return head;
}

}  // namespace exec_server
