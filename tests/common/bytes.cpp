#include "tests/common/bytes.h"

#define ZLIB_CONST
#include <openssl/evp.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <stdexcept>

namespace exec_server::test {
namespace {

const unsigned char* input_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* output_bytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(output_bytes(text), input_bytes(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  if (text.empty()) return {};
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 ||
      EVP_DecodeBlock(output_bytes(bytes), input_bytes(text), static_cast<int>(text.size())) < 0) {
    throw std::runtime_error("not base64: " + std::string(text.substr(0, 80)));
  }
  if (text.ends_with("=")) bytes.pop_back();
  if (text.ends_with("==")) bytes.pop_back();
  return bytes;
}

std::string gzipped(std::string_view bytes) {
  constexpr int gzip_wrapper = 16;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_wrapper, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = input_bytes(bytes);
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = output_bytes(packed);
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd_compressed(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string noise(std::size_t size, unsigned seed) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  std::string bytes(size, '\0');
  EVP_DigestInit(hash.get(), EVP_shake128());
  EVP_DigestUpdate(hash.get(), &seed, sizeof seed);
  if (size > 0) EVP_DigestFinalXOF(hash.get(), output_bytes(bytes), size);
  return bytes;
}

}  // namespace exec_server::test
