#pragma once

#include <memory>

#include "protocol/request.h"
#include "support/buffer.h"
#include "support/result.h"

namespace exec_server {

// Reads the answer to an upgrade with Beast's parser, skipping interim responses but 101. No I/O.
class HttpResponseParser {
 public:
  HttpResponseParser();
  ~HttpResponseParser();

  // Appends to `body` what `input` holds of it.
  std::optional<Error> feed(std::string_view input, Buffer& body);

  bool has_head() const;
  bool is_done() const;
  // Whether the end of the connection would leave the response whole.
  bool may_end_here() const;
  ResponseHead head() const;
  // What has come after the response.
  std::string_view rest() const { return unparsed_.view(); }
  std::size_t memory_size() const { return unparsed_.capacity() + head_size_; }

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
  Buffer unparsed_;
  std::size_t head_size_ = 0;  // over interim responses too, which could otherwise go on for ever
};

}  // namespace exec_server
