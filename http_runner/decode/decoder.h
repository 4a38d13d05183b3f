#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "protocol/headers.h"
#include "support/result.h"

namespace exec_server {

// Incremental decompression of one body.
class Decoder {
 public:
  // Null unless the headers name exactly one coding, and it is one that we decode.
  static std::unique_ptr<Decoder> for_headers(const Headers& headers);

  // Null unless the coding is gzip, zstd, br or deflate.
  static std::unique_ptr<Decoder> for_coding(std::string_view coding);
  // Undoes `outer` and then `inner`. Either may be null.
  static std::unique_ptr<Decoder> in_series(std::unique_ptr<Decoder> outer,
                                            std::unique_ptr<Decoder> inner);

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes from the front of `input`, and returns how much of `output` it filled. If that is all
  // of it, more may follow without further input.
  virtual Result<std::size_t> decode(std::string_view& input, std::span<char> output) = 0;

  // Whether the body may end here: nothing has come, or the last member or frame is whole.
  virtual bool is_complete() const = 0;
  // What it holds just now. The body chooses its window, of up to 16 MiB.
  virtual std::size_t memory_size() const = 0;
};

}  // namespace exec_server
