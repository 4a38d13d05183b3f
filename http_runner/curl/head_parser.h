#pragma once

#include <optional>
#include <string_view>

#include "protocol/failure.h"
#include "protocol/request.h"

namespace exec_server {

Failure too_many_headers();

// Builds a response's head from the lines that libcurl passes on, skipping interim responses.
class HeadParser {
 public:
  // Once is_complete(), lines are trailers. They are only counted, because libcurl keeps them.
  std::optional<Failure> add_line(std::string_view line);

  bool is_complete() const { return is_complete_; }
  // Roughly what holding the lines so far takes.
  std::size_t memory_size() const { return bytes_ + lines_ * sizeof(Header); }
  std::size_t bytes() const { return bytes_; }
  // Of a complete head that has one.
  std::optional<std::uint64_t> content_length() const { return content_length_; }
  ResponseHead take() { return std::move(head_); }

 private:
  std::optional<Failure> add_status_line(std::string_view line);
  std::optional<Failure> add_header(std::string_view line);
  std::optional<Failure> end_head();

  ResponseHead head_;
  std::size_t bytes_ = 0;  // over interim responses too, which could otherwise go on for ever
  std::size_t lines_ = 0;
  std::optional<std::uint64_t> content_length_;
  bool is_complete_ = false;
};

}  // namespace exec_server
