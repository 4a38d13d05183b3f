#include "http_runner/decode/decoder.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <fmt/core.h>
#include <malloc.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <climits>
#include <optional>
#include <utility>

namespace exec_server {
namespace {

class ZlibDecoder final : public Decoder {
 public:
  explicit ZlibDecoder(bool is_gzip) : is_gzip_(is_gzip) {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  Result<std::size_t> decode(std::string_view& input, std::span<char> output) override {
    // zlib reports damage along with the last good bytes, which the caller should get first.
    if (error_) return *error_;
    if (is_between_members_) {
      // Some servers pad the last member with zeros, which gzip(1) accepts too.
      while (has_member_ && input.starts_with('\0')) {
        input.remove_prefix(1);
      }
      if (input.empty()) return std::size_t{0};
      inflateReset2(&stream_, window_bits(input.front()));
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(std::min<std::size_t>(input.size(), UINT_MAX));
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const uInt offered = stream_.avail_in;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(offered - stream_.avail_in);
    has_member_ = true;
    is_between_members_ = status == Z_STREAM_END;
    const std::size_t produced = output.size() - stream_.avail_out;
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      error_ = Error{fmt::format("the {} body is damaged: {}", is_gzip_ ? "gzip" : "deflate",
                                 stream_.msg != nullptr ? stream_.msg : zError(status))};
      if (produced == 0) return *error_;
    }
    return produced;
  }

  bool is_complete() const override { return is_between_members_; }

  std::size_t memory_size() const override { return 40 * 1024; }

 private:
  // Many servers send `deflate` without the zlib wrapper that it should have.
  int window_bits(char first_byte) const {
    constexpr int kGzipWrapper = 16;
    if (is_gzip_) return MAX_WBITS + kGzipWrapper;
    return (first_byte & 0x8F) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
  }

  bool is_gzip_;
  z_stream stream_{};
  bool has_member_ = false;
  bool is_between_members_ = true;
  std::optional<Error> error_;
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    // 8 MiB, the most that RFC 9659 lets an HTTP sender demand of our memory.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 23);
  }

  Result<std::size_t> decode(std::string_view& input, std::span<char> output) override {
    if (input.empty() && is_between_frames_) return std::size_t{0};
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) {
      return Error{fmt::format("the zstd body cannot be decoded: {}", ZSTD_getErrorName(status))};
    }
    input.remove_prefix(in.pos);
    is_between_frames_ = status == 0;
    return out.pos;
  }

  bool is_complete() const override { return is_between_frames_; }
  std::size_t memory_size() const override { return ZSTD_sizeof_DCtx(context_.get()); }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
  bool is_between_frames_ = true;
};

class BrotliDecoder final : public Decoder {
 public:
  BrotliDecoder() : state_(BrotliDecoderCreateInstance(allocate, release, &memory_size_)) {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~BrotliDecoder() override { BrotliDecoderDestroyInstance(state_); }

  Result<std::size_t> decode(std::string_view& input, std::span<char> output) override {
    if (!input.empty() && BrotliDecoderIsFinished(state_) != 0)
      return Error{"bytes follow the end of the br body"};
    std::size_t input_left = input.size();
    std::size_t room = output.size();
    const auto* from = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* to = reinterpret_cast<std::uint8_t*>(output.data());
    if (BrotliDecoderDecompressStream(state_, &input_left, &from, &room, &to, nullptr) ==
        BROTLI_DECODER_RESULT_ERROR) {
      return Error{fmt::format("the br body is damaged: {}",
                               BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state_)))};
    }
    has_begun_ = has_begun_ || !input.empty();
    input.remove_prefix(input.size() - input_left);
    return output.size() - room;
  }

  bool is_complete() const override { return !has_begun_ || BrotliDecoderIsFinished(state_) != 0; }
  std::size_t memory_size() const override { return memory_size_; }

 private:
  static void* allocate(void* total, std::size_t size) {
    void* block = std::malloc(size);
    *static_cast<std::size_t*>(total) += ::malloc_usable_size(block);
    return block;
  }
  static void release(void* total, void* block) {
    *static_cast<std::size_t*>(total) -= ::malloc_usable_size(block);
    std::free(block);
  }

  std::size_t memory_size_ = 0;
  BrotliDecoderState* state_;
  bool has_begun_ = false;
};

class DecoderSeries final : public Decoder {
 public:
  DecoderSeries(std::unique_ptr<Decoder> outer, std::unique_ptr<Decoder> inner)
      : outer_(std::move(outer)), inner_(std::move(inner)) {}

  Result<std::size_t> decode(std::string_view& input, std::span<char> output) override {
    while (true) {
      auto size = inner_->decode(between_, output);
      if (!size || *size > 0) return size;
      if (!between_.empty()) continue;
      // With input left, the caller comes again, so one call never works for long.
      if (std::exchange(has_refilled_, false) && !input.empty()) return size;
      size = outer_->decode(input, room_);
      if (!size || *size == 0) return size;
      between_ = {room_.data(), *size};
      has_refilled_ = true;
    }
  }

  bool is_complete() const override { return outer_->is_complete() && inner_->is_complete(); }
  std::size_t memory_size() const override {
    return sizeof room_ + outer_->memory_size() + inner_->memory_size();
  }

 private:
  std::unique_ptr<Decoder> outer_;
  std::unique_ptr<Decoder> inner_;
  std::array<char, 16 * 1024> room_{};
  std::string_view between_;
  bool has_refilled_ = false;
};

}  // namespace

std::unique_ptr<Decoder> Decoder::for_headers(const Headers& headers) {
  const std::vector<std::string> codings = header_items(headers, "content-encoding");
  return codings.size() == 1 ? for_coding(codings[0]) : nullptr;
}

std::unique_ptr<Decoder> Decoder::for_coding(std::string_view coding) {
  if (coding == "gzip" || coding == "x-gzip") return std::make_unique<ZlibDecoder>(true);
  if (coding == "deflate") return std::make_unique<ZlibDecoder>(false);
  if (coding == "zstd") return std::make_unique<ZstdDecoder>();
  if (coding == "br") return std::make_unique<BrotliDecoder>();
  return nullptr;
}

std::unique_ptr<Decoder> Decoder::in_series(std::unique_ptr<Decoder> outer,
                                            std::unique_ptr<Decoder> inner) {
  if (!outer || !inner) return outer ? std::move(outer) : std::move(inner);
  return std::make_unique<DecoderSeries>(std::move(outer), std::move(inner));
}

}  // namespace exec_server
