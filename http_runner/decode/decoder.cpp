#include "http_runner/decode/decoder.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <climits>
#include <optional>

namespace exec_server {
namespace {

class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  GzipDecoder(const GzipDecoder&) = delete;
  GzipDecoder& operator=(const GzipDecoder&) = delete;
  ~GzipDecoder() override { inflateEnd(&stream_); }

  Result<std::size_t> decode(std::string_view& input, std::span<char> output) override {
    // zlib reports damage along with the last good bytes, which the caller should get first.
    if (error_) return *error_;
    if (is_between_members_) {
      // Some servers pad the last member with zeros, which gzip(1) accepts too.
      while (has_member_ && input.starts_with('\0')) {
        input.remove_prefix(1);
      }
      if (input.empty()) return std::size_t{0};
      inflateReset(&stream_);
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
      error_ = Error{fmt::format("the gzip body is damaged: {}",
                                 stream_.msg != nullptr ? stream_.msg : zError(status))};
      if (produced == 0) return *error_;
    }
    return produced;
  }

  bool is_complete() const override { return is_between_members_; }

 private:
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

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
  bool is_between_frames_ = true;
};

}  // namespace

std::unique_ptr<Decoder> Decoder::for_headers(const Headers& headers) {
  const std::vector<std::string> codings = header_items(headers, "content-encoding");
  if (codings.size() != 1) return nullptr;
  if (codings[0] == "gzip" || codings[0] == "x-gzip") return std::make_unique<GzipDecoder>();
  if (codings[0] == "zstd") return std::make_unique<ZstdDecoder>();
  return nullptr;
}

}  // namespace exec_server
