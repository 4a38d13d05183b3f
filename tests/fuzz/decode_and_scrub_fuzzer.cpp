// How a body is cut into pieces changes neither what it decodes to nor what is scrubbed from it,
// and no secret is left. The input is a byte for the coding, one for the piece size, and the body.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "http_runner/decode/decoder.h"
#include "http_runner/secrets/scrubber.h"

namespace {

using namespace exec_server;

constexpr std::size_t kMaxDecodedSize = 256 * 1024;

// Nothing, unless the body is valid, whole and not too large.
std::optional<std::string> decode_in_pieces(const std::string& coding, std::string_view body,
                                            std::size_t piece_size) {
  const auto decoder = Decoder::for_headers({{"content-encoding", coding}});
  if (!decoder) return std::string(body);
  std::string plain;
  std::array<char, 512> output{};
  for (std::size_t at = 0; at < body.size(); at += piece_size) {
    std::string_view piece = body.substr(at, piece_size);
    for (bool has_more = true; has_more;) {
      const auto size = decoder->decode(piece, output);
      if (!size || plain.size() > kMaxDecodedSize) return std::nullopt;
      plain.append(output.data(), *size);
      has_more = *size > 0 || !piece.empty();
    }
  }
  if (!decoder->is_complete()) return std::nullopt;
  return plain;
}

void check_scrubbing(const std::string& plain, std::size_t piece_size) {
  const std::vector<std::string> secrets = {"token", "abab", "kenab"};
  Scrubber scrubber(secrets);
  std::string whole = plain;
  scrubber.scrub(whole);
  std::string streamed;
  for (std::size_t at = 0; at < plain.size(); at += piece_size) {
    streamed += scrubber.feed(std::string_view(plain).substr(at, piece_size));
    const std::size_t held = std::min(at + piece_size, plain.size()) - streamed.size();
    if (held >= secrets.front().size()) std::abort();
  }
  streamed += scrubber.finish();
  if (streamed != whole || whole.size() != plain.size()) std::abort();
  for (const std::string& secret : secrets) {
    if (whole.find(secret) != std::string::npos) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const std::string coding = std::array{"identity", "gzip", "zstd"}.at(data[0] % 3U);
  const std::size_t piece_size = 1U + data[1];
  const std::string_view body(reinterpret_cast<const char*>(data) + 2, size - 2);

  const auto plain = decode_in_pieces(coding, body, piece_size);
  if (!plain) return 0;
  // zstd checks a window's size only when it has to stream, so validity itself may differ.
  const auto at_once = decode_in_pieces(coding, body, size);
  if (at_once && *at_once != *plain) std::abort();
  check_scrubbing(*plain, piece_size);
  return 0;
}
