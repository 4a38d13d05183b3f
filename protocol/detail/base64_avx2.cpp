// The method is Muła and Lemire's, "Faster Base64 Encoding and Decoding Using AVX2 Instructions".
#include "protocol/detail/base64_kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace exec_server::detail {

#if defined(__x86_64__)

namespace {

constexpr std::size_t kBlockBytes = 24;
constexpr std::size_t kBlockCharacters = 32;

[[gnu::target("avx2")]] __m256i in_both_lanes(__m128i lane) {
  return _mm256_broadcastsi128_si256(lane);
}

[[gnu::target("avx2")]] std::size_t encode_avx2(std::string_view bytes, char* out) {
  const __m256i spread =
      in_both_lanes(_mm_setr_epi8(1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10));
  // What to add to a sextet, by its range: A-Z, a-z, ten times 0-9, "+" and "/".
  const __m256i offsets =
      in_both_lanes(_mm_setr_epi8(65, 71, -4, -4, -4, -4, -4, -4, -4, -4, -4, -4, -19, -16, 0, 0));

  // Each lane loads 16 bytes and uses 12.
  constexpr std::size_t kLoaded = kBlockBytes + 4;
  std::size_t done = 0;
  for (; bytes.size() - done >= kLoaded; done += kBlockBytes, out += kBlockCharacters) {
    const char* in = bytes.data() + done;
    const __m256i groups =
        _mm256_shuffle_epi8(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(in + 12),
                                                reinterpret_cast<const __m128i*>(in)),
                            spread);
    // The multiplications are shifts that move each sextet into a byte of its own.
    const __m256i even = _mm256_mulhi_epu16(_mm256_and_si256(groups, _mm256_set1_epi32(0x0fc0fc00)),
                                            _mm256_set1_epi32(0x04000040));
    const __m256i odd = _mm256_mullo_epi16(_mm256_and_si256(groups, _mm256_set1_epi32(0x003f03f0)),
                                           _mm256_set1_epi32(0x01000010));
    const __m256i sextets = _mm256_or_si256(even, odd);
    const __m256i range = _mm256_sub_epi8(_mm256_subs_epu8(sextets, _mm256_set1_epi8(51)),
                                          _mm256_cmpgt_epi8(sextets, _mm256_set1_epi8(25)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                        _mm256_add_epi8(sextets, _mm256_shuffle_epi8(offsets, range)));
  }
  return done;
}

[[gnu::target("avx2")]] std::size_t decode_avx2(std::string_view text, char* out) {
  // A character is outside the alphabet when the entries for its two nibbles share a bit.
  const __m256i low_classes =
      in_both_lanes(_mm_setr_epi8(0x15, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x13,
                                  0x1a, 0x1b, 0x1b, 0x1b, 0x1a));
  const __m256i high_classes =
      in_both_lanes(_mm_setr_epi8(0x10, 0x10, 0x01, 0x02, 0x04, 0x08, 0x04, 0x08, 0x10, 0x10, 0x10,
                                  0x10, 0x10, 0x10, 0x10, 0x10));
  // What to add to a character, by its high nibble; "/" takes the entry before that of "+".
  const __m256i offsets =
      in_both_lanes(_mm_setr_epi8(0, 16, 19, 4, -65, -65, -71, -71, 0, 0, 0, 0, 0, 0, 0, 0));
  const __m256i gather =
      in_both_lanes(_mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1));
  const __m256i join_lanes = _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7);
  const __m256i nibble = _mm256_set1_epi8(0x0f);

  // Each store writes 32 bytes, of which 24 count; only 44 characters promise room for that.
  constexpr std::size_t kNeeded = 44;
  std::size_t done = 0;
  for (; text.size() - done >= kNeeded; done += kBlockCharacters, out += kBlockBytes) {
    const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text.data() + done));
    const __m256i high = _mm256_and_si256(_mm256_srli_epi32(block, 4), nibble);
    if (_mm256_testz_si256(_mm256_shuffle_epi8(low_classes, _mm256_and_si256(block, nibble)),
                           _mm256_shuffle_epi8(high_classes, high)) == 0) {
      break;
    }
    const __m256i range = _mm256_add_epi8(high, _mm256_cmpeq_epi8(block, _mm256_set1_epi8('/')));
    const __m256i sextets = _mm256_add_epi8(block, _mm256_shuffle_epi8(offsets, range));
    const __m256i pairs = _mm256_maddubs_epi16(sextets, _mm256_set1_epi32(0x01400140));
    const __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00011000));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(out),
        _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(groups, gather), join_lanes));
  }
  return done;
}

}  // namespace

std::optional<Base64Kernel> avx2_base64_kernel() {
  if (!__builtin_cpu_supports("avx2")) return std::nullopt;
  return Base64Kernel{encode_avx2, decode_avx2};
}

#else

std::optional<Base64Kernel> avx2_base64_kernel() { return std::nullopt; }

#endif

}  // namespace exec_server::detail
