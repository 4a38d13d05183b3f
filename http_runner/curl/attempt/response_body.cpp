#include "http_runner/curl/attempt/response_body.h"

#include <algorithm>
#include <utility>

namespace exec_server {
namespace {

// Whether the response has no body though libcurl would wait for one.
bool ends_with_head(const Request& request, int status) {
  return status == 101 || (request.method == "CONNECT" && status / 100 == 2) ||
         (request.method == "HEAD" && !request.body.is_empty());
}

}  // namespace

ResponseBody::ResponseBody(const Request& request, const ResponseHead& head,
                           std::optional<std::uint64_t> content_length, bool is_http2)
    : content_length_(content_length),
      is_http2_(is_http2),
      ends_with_head_(ends_with_head(request, head.status)),
      is_empty_(ends_with_head_ || !can_have_body(request.method, head.status)) {
  if (is_empty_ || is_http2) return;
  const std::vector<std::string> codings = header_items(head.headers, "transfer-encoding");
  if (std::count(codings.begin(), codings.end(), "chunked") == 0) return;
  chunks_.emplace();
  // libcurl 8 stops reading that header at a coding that it was not asked to undo.
  frames_alone_ = codings.front() != "chunked";
}

Result<std::string_view> ResponseBody::read(std::string_view& input) {
  if (chunks_) return chunks_->read(input);
  received_ += input.size();
  return std::exchange(input, {});
}

bool ResponseBody::is_whole() const {
  if (is_empty_) return true;
  if (chunks_) return chunks_->is_done();
  return content_length_ ? *content_length_ == received_ : has_end_of_stream_;
}

}  // namespace exec_server
