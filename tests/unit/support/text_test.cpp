#include "support/text.h"

#include <gmock/gmock.h>

namespace exec_server {
namespace {

TEST(Text, CaseIsAsciiCase) {
  EXPECT_EQ(to_lower("@AZ[É"), "@az[É");
  EXPECT_EQ(to_upper("`az{é"), "`AZ{é");
  EXPECT_TRUE(equals_ignoring_case("Host", "hOST"));
  EXPECT_FALSE(equals_ignoring_case("Host", "Hosts"));
  EXPECT_FALSE(equals_ignoring_case("[", "{"));
}

TEST(Text, ListsLoseSpaceAndEmptyItems) {
  EXPECT_THAT(split_list(" a b ,,\tc\r\n, "), testing::ElementsAre("a b", "c"));
  EXPECT_THAT(split_list("a,b;c", ';'), testing::ElementsAre("a,b", "c"));
  EXPECT_THAT(split_list(""), testing::IsEmpty());
}

TEST(Text, UnsignedNumbersAreDigitsOnly) {
  EXPECT_EQ(parse_unsigned("007"), 7U);
  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "+1", "-0", " 1", "1 ", "1.0", "0x1", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(text), std::nullopt) << text;
  }
}

TEST(Text, Utf8IsStrict) {
  EXPECT_TRUE(is_utf8(""));
  EXPECT_TRUE(is_utf8("aé€😀"));
  for (const char* text : {"\x80", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(is_utf8(text)) << printable(text);
  }
}

TEST(Text, PrintableTextIsOneShortLineOfUtf8) {
  EXPECT_EQ(printable("é\r\n\x1b\x7f"), "é\\x0d\\x0a\\x1b\\x7f");
  EXPECT_EQ(printable("caf\xe9"), "caf\\xe9");
  EXPECT_EQ(printable("abc", 3), "abc");
  EXPECT_EQ(printable("a€b", 3), "a...");
}

TEST(Text, HexHasTwoDigitsAByte) { EXPECT_EQ(to_hex({"\x00\x0f\xff", 3}), "000fff"); }

}  // namespace
}  // namespace exec_server
