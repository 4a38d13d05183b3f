#pragma once

#include <optional>

#include "http_runner/curl/chunk_reader.h"
#include "protocol/request.h"

namespace exec_server {

// Follows the framing of a response's body, and so knows when it is whole, whatever libcurl makes
// of the rest of the exchange.
class ResponseBody {
 public:
  ResponseBody(const Request& request, const ResponseHead& head,
               std::optional<std::uint64_t> content_length, bool is_http2);

  // Takes from the front of `input`, and returns the body's bytes in that part, which may be none.
  Result<std::string_view> read(std::string_view& input);
  // The origin has marked the end of its HTTP/2 stream.
  void on_end_of_stream() { has_end_of_stream_ = true; }

  bool is_whole() const;
  // Whether libcurl's word that the response has ended makes it whole.
  bool may_end_here() const { return is_whole() || !(is_http2_ || frames_alone_); }
  // Whether libcurl would wait for more, though nothing is to come.
  bool must_stop_libcurl() const { return ends_with_head_ || (frames_alone_ && is_whole()); }
  std::size_t trailer_bytes() const { return chunks_ ? chunks_->trailer_bytes() : 0; }

 private:
  std::optional<ChunkReader> chunks_;
  std::optional<std::uint64_t> content_length_;
  std::uint64_t received_ = 0;
  bool is_http2_;
  bool ends_with_head_;
  bool is_empty_;
  bool frames_alone_ = false;  // libcurl may not know that it is chunked
  bool has_end_of_stream_ = false;
};

}  // namespace exec_server
