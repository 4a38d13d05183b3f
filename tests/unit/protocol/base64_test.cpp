#include "protocol/base64.h"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <random>
#include <vector>

#include "protocol/detail/base64_kernels.h"

namespace exec_server {
namespace {

// Several vector blocks, with every possible remainder after them.
constexpr std::size_t kLongest = 200;
constexpr std::size_t kAlignments = 32;

const unsigned char* unsigned_data(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string openssl_encode(std::string_view bytes) {
  std::vector<unsigned char> text(base64_size(bytes.size()) + 1);
  const int size =
      EVP_EncodeBlock(text.data(), unsigned_data(bytes), static_cast<int>(bytes.size()));
  return {text.begin(), text.begin() + size};
}

// OpenSSL forgives white space and stray bits, so a text counts only if OpenSSL would write it.
std::optional<std::string> openssl_decode_strictly(std::string_view text) {
  std::vector<unsigned char> raw(text.size() + 3);
  const int size = EVP_DecodeBlock(raw.data(), unsigned_data(text), static_cast<int>(text.size()));
  for (int kept = std::max(size - 2, 0); kept <= size; ++kept) {
    const std::string bytes(raw.begin(), raw.begin() + kept);
    if (openssl_encode(bytes) == text) return bytes;
  }
  return std::nullopt;
}

class Base64 : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "portable") return;
    const auto avx2 = detail::avx2_base64_kernel();
    if (!avx2) GTEST_SKIP() << "this processor has no AVX2";
    kernel_ = *avx2;
  }

  std::string random_bytes(std::size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) {
      byte = static_cast<char>(random_());
    }
    return bytes;
  }

  std::optional<std::string> decode(std::string_view text) const {
    Buffer out;
    if (detail::decode_base64(kernel_, text, out)) return std::nullopt;
    return std::string(out.view());
  }

  detail::Base64Kernel kernel_ = detail::portable_base64_kernel();
  std::mt19937 random_{4648};
};

// Input and output end where their allocations do, so that ASan sees any access beyond them.
struct ExactBuffers {
  ExactBuffers(std::string_view content, std::size_t offset, std::size_t room)
      : storage(offset + content.size()), input(storage.data() + offset, content.size()) {
    content.copy(storage.data() + offset, content.size());
    out.reserve(offset + room);
    out.append(std::string(offset, '#'));
  }

  std::vector<char> storage;
  std::string_view input;
  Buffer out;
};

TEST_P(Base64, AgreesWithOpenSslAtEveryLengthAndAlignment) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    for (std::size_t offset = 0; offset < kAlignments; ++offset) {
      const std::string bytes = random_bytes(size);
      const std::string text = openssl_encode(bytes);
      const std::string before(offset, '#');

      ExactBuffers encoding(bytes, offset, text.size());
      detail::append_base64(kernel_, encoding.out, encoding.input);
      ASSERT_EQ(encoding.out.view(), before + text);

      ExactBuffers decoding(text, offset, text.size() / 4 * 3);
      ASSERT_FALSE(detail::decode_base64(kernel_, decoding.input, decoding.out)) << text;
      ASSERT_EQ(decoding.out.view(), before + bytes);
    }
  }
}

TEST_P(Base64, AgreesWithOpenSslOnALargeBody) {
  const std::string bytes = random_bytes(1'000'001);
  Buffer text;
  detail::append_base64(kernel_, text, bytes);
  EXPECT_TRUE(text.view() == openssl_encode(bytes));
  EXPECT_TRUE(decode(text.view()) == bytes);
}

// Otherwise a kernel that gave up at once would pass, on the strength of the portable path.
TEST_P(Base64, TheKernelDoesTheBulkOfTheWork) {
  const std::string bytes = random_bytes(3000);
  std::string out(4000, '\0');
  EXPECT_GT(kernel_.encode(bytes, out.data()), 2950U);
  EXPECT_GT(kernel_.decode(openssl_encode(bytes), out.data()), 3950U);
}

TEST_P(Base64, AgreesWithOpenSslOnEveryByteAtEveryPlace) {
  for (const std::size_t size : {58U, 59U, 60U}) {
    const std::string valid = openssl_encode(random_bytes(size));
    for (std::size_t at = 0; at < valid.size(); ++at) {
      std::string text = valid;
      for (int byte = 0; byte < 256; ++byte) {
        text[at] = static_cast<char>(byte);
        ASSERT_EQ(decode(text), openssl_decode_strictly(text)) << text;
      }
    }
  }
}

TEST_P(Base64, AgreesWithOpenSslOnCutAndSplicedText) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::string valid = openssl_encode(random_bytes(size));
    for (const std::string_view piece : {"", "=", "==", "====", "A", "AA==", "\n", " "}) {
      const std::size_t at = random_() % (valid.size() + 1);
      const std::string cut = valid.substr(0, at).append(piece);
      ASSERT_EQ(decode(cut), openssl_decode_strictly(cut)) << cut;
      const std::string spliced = cut + valid.substr(at);
      ASSERT_EQ(decode(spliced), openssl_decode_strictly(spliced)) << spliced;
    }
  }
}

TEST_P(Base64, AnErrorGivesTheCauseAndOffsetAndKeepsTheOutput) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"QUJD\n", "invalid character at offset 4"},
      {"QU_D", "invalid character at offset 2"},
      {std::string(70, 'A') + "-" + std::string(57, 'A'), "invalid character at offset 70"},
      {"QUJDQ", "incomplete group at offset 5"},
      {"QQ", "missing padding at offset 2"},
      {"QQ=", "missing padding at offset 3"},
      {"QQ=Q", "missing padding at offset 3"},
      {"Q===", "misplaced padding at offset 1"},
      {"QUJD====", "misplaced padding at offset 4"},
      {"QQ==QQ==", "data after the padding at offset 4"},
      {"QR==", "stray bits before the padding at offset 1"},
      {"QUJ=", "stray bits before the padding at offset 2"},
  };
  for (const auto& [text, message] : cases) {
    Buffer out("kept");
    EXPECT_EQ(detail::decode_base64(kernel_, text, out).value_or(Error{}).message, message);
    EXPECT_EQ(out.view(), "kept");
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, Base64, testing::Values("portable", "avx2"),
                         [](const auto& test) { return test.param; });

TEST(Base64Interface, MatchesTheExamplesOfRfc4648) {
  const std::vector<std::string> texts = {"",         "Zg==",     "Zm8=",    "Zm9v",
                                          "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
  for (std::size_t size = 0; size < texts.size(); ++size) {
    const std::string bytes("foobar", size);
    EXPECT_EQ(to_base64(bytes), texts[size]);
    Buffer out;
    EXPECT_FALSE(decode_base64(texts[size], out));
    EXPECT_EQ(out.view(), bytes);
  }
}

}  // namespace
}  // namespace exec_server
