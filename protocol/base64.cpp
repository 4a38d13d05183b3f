#include "protocol/base64.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "protocol/detail/base64_kernels.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::string_view kBase64Alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// The two characters for each 12 bits.
constexpr auto kCharacterPairs = [] {
  std::array<std::array<char, 2>, 4096> pairs{};
  for (std::size_t bits = 0; bits < pairs.size(); ++bits) {
    pairs[bits] = {kBase64Alphabet[bits >> 6], kBase64Alphabet[bits & 63]};
  }
  return pairs;
}();

// Shifted to any place in a group, this still sets bits above the group's 24.
constexpr std::uint32_t kNotASextet = 0xffffffff;

constexpr auto kSextets = [] {
  std::array<std::uint32_t, 256> sextets{};
  sextets.fill(kNotASextet);
  for (std::uint32_t value = 0; value < kBase64Alphabet.size(); ++value) {
    sextets[static_cast<unsigned char>(kBase64Alphabet[value])] = value;
  }
  return sextets;
}();

std::uint32_t octet(char c) { return static_cast<unsigned char>(c); }
std::uint32_t sextet(char c) { return kSextets[octet(c)]; }

std::size_t encode_portable(std::string_view bytes, char* out) {
  std::size_t done = 0;
  for (; bytes.size() - done >= 3; done += 3, out += 4) {
    const char* in = bytes.data() + done;
    const std::uint32_t group = octet(in[0]) << 16 | octet(in[1]) << 8 | octet(in[2]);
    std::memcpy(out, kCharacterPairs[group >> 12].data(), 2);
    std::memcpy(out + 2, kCharacterPairs[group & 0xfff].data(), 2);
  }
  return done;
}

std::size_t decode_portable(std::string_view text, char* out) {
  std::size_t done = 0;
  for (; text.size() - done >= 4; done += 4, out += 3) {
    const char* in = text.data() + done;
    const std::uint32_t group =
        sextet(in[0]) << 18 | sextet(in[1]) << 12 | sextet(in[2]) << 6 | sextet(in[3]);
    if (group >> 24 != 0) break;
    out[0] = static_cast<char>(group >> 16);
    out[1] = static_cast<char>(group >> 8);
    out[2] = static_cast<char>(group);
  }
  return done;
}

Error base64_error(std::string_view cause, std::size_t offset) {
  return {std::string(cause) + " at offset " + std::to_string(offset)};
}

// `text` holds no whole group of four from `start` on, so only a padded last group may stand
// there. Returns the number of bytes in it.
Result<std::size_t> decode_padded_group(std::string_view text, std::size_t start, char* out) {
  std::size_t end = start;
  while (end < text.size() && sextet(text[end]) != kNotASextet) {
    ++end;
  }
  const std::size_t sextets = end - start;
  if (end < text.size() && text[end] != '=') return base64_error("invalid character", end);
  if (sextets < 2) {
    return base64_error(end < text.size() ? "misplaced padding" : "incomplete group", end);
  }
  for (std::size_t at = end; at < start + 4; ++at) {
    if (at == text.size() || text[at] != '=') return base64_error("missing padding", at);
  }
  if (start + 4 < text.size()) return base64_error("data after the padding", start + 4);

  std::array<char, 4> group{'A', 'A', 'A', 'A'};
  text.copy(group.data(), sextets, start);
  decode_portable({group.data(), group.size()}, out);
  if (out[sextets - 1] != 0) return base64_error("stray bits before the padding", end - 1);
  return sextets - 1;
}

detail::Base64Kernel best_base64_kernel() {
  return detail::avx2_base64_kernel().value_or(detail::portable_base64_kernel());
}

}  // namespace

namespace detail {

Base64Kernel portable_base64_kernel() { return {encode_portable, decode_portable}; }

void append_base64(Base64Kernel kernel, Buffer& out, std::string_view bytes) {
  const std::size_t size = base64_size(bytes.size());
  char* text = out.prepare(size);
  std::size_t done = kernel.encode(bytes, text);
  done += encode_portable(bytes.substr(done), text + base64_size(done));
  if (const std::size_t left = bytes.size() - done; left > 0) {
    std::array<char, 3> group{};
    bytes.copy(group.data(), left, done);
    encode_portable({group.data(), group.size()}, text + size - 4);
    std::memset(text + size - 3 + left, '=', 3 - left);
  }
  out.commit(size);
}

std::optional<Error> decode_base64(Base64Kernel kernel, std::string_view text, Buffer& out) {
  char* bytes = out.prepare(text.size() / 4 * 3);
  std::size_t done = kernel.decode(text, bytes);
  done += decode_portable(text.substr(done), bytes + done / 4 * 3);
  std::size_t size = done / 4 * 3;
  if (done < text.size()) {
    const auto last = decode_padded_group(text, done, bytes + size);
    if (!last) return last.error();
    size += *last;
  }
  out.commit(size);
  return std::nullopt;
}

}  // namespace detail

void append_base64(Buffer& out, std::string_view bytes) {
  detail::append_base64(best_base64_kernel(), out, bytes);
}

std::string to_base64(std::string_view bytes) {
  Buffer text;
  append_base64(text, bytes);
  return std::string(text.view());
}

std::optional<Error> decode_base64(std::string_view text, Buffer& out) {
  return detail::decode_base64(best_base64_kernel(), text, out);
}

std::string to_base64url(std::string_view bytes) {
  return replace_all(replace_all(replace_all(to_base64(bytes), "=", ""), "+", "-"), "/", "_");
}

std::optional<std::string> from_base64url(std::string_view part) {
  if (part.find_first_of("+/=") != std::string_view::npos) return std::nullopt;
  std::string text = replace_all(replace_all(part, "-", "+"), "_", "/");
  text.append((4 - text.size() % 4) % 4, '=');
  Buffer bytes;
  if (decode_base64(text, bytes)) return std::nullopt;
  return std::string(bytes.view());
}

}  // namespace exec_server
