#include "http_runner/curl/chunk_reader.h"

#include <utility>

#include "support/text.h"

namespace exec_server {

Result<std::string_view> ChunkReader::read(std::string_view& input) {
  for (; !input.empty() && state_ != State::data; input.remove_prefix(1)) {
    if (!take_framing(input.front())) return Error{"a malformed chunked body"};
  }
  const std::string_view bytes = input.substr(0, left_);
  input.remove_prefix(bytes.size());
  left_ -= bytes.size();
  if (state_ == State::data && left_ == 0) state_ = State::after_data;
  return bytes;
}

bool ChunkReader::take_framing(char byte) {
  if (state_ == State::size) {
    const std::size_t digit = std::string_view("0123456789abcdef").find(to_lower(byte));
    if (digit != std::string_view::npos) {
      left_ = left_ * 16 + digit;
      return ++line_size_ <= 16;
    }
    if (std::exchange(line_size_, 0) == 0) return false;
    state_ = State::after_size;
  }
  if (state_ == State::after_size) {
    // Anything else is no extension. `0x5` would otherwise pass for the end of the body.
    if (byte != ';' && byte != '\n') return byte == ' ' || byte == '\t' || byte == '\r';
    state_ = State::extension;
  }
  if (state_ == State::extension) {
    if (byte == '\n') state_ = left_ > 0 ? State::data : State::trailer;
  } else if (state_ == State::after_data) {
    if (byte == '\n') state_ = State::size;
    return byte == '\n' || byte == '\r';
  } else if (state_ == State::trailer) {
    ++trailer_bytes_;
    if (byte == '\n' && std::exchange(line_size_, 0) == 0) state_ = State::done;
    if (byte != '\n' && byte != '\r') ++line_size_;
  }
  return true;
}

}  // namespace exec_server
