#pragma once

#include <cstdint>
#include <string_view>

#include "support/result.h"

namespace exec_server {

// Takes the framing off a chunked body. libcurl would do that only together with any coding under
// it, which it decodes without bound, and would not tell us where the body ends.
class ChunkReader {
 public:
  // Takes from the front of `input`, and returns the body's bytes in that part, which may be none.
  Result<std::string_view> read(std::string_view& input);

  bool is_done() const { return state_ == State::done; }
  std::size_t trailer_bytes() const { return trailer_bytes_; }

 private:
  enum class State : std::uint8_t { size, after_size, extension, data, after_data, trailer, done };

  bool take_framing(char byte);

  State state_ = State::size;
  std::uint64_t left_ = 0;
  std::size_t line_size_ = 0;  // digits of a size, or characters of a trailer
  std::size_t trailer_bytes_ = 0;
};

}  // namespace exec_server
