#include "protocol/ip_address.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/un.h>

#include <random>

namespace exec_server {
namespace {

using namespace std::string_view_literals;

template <typename T>
T parsed(std::string_view text) {
  const auto value = T::parse(text);
  EXPECT_TRUE(value) << text;
  return value.value_or(T{});
}

bool holds(std::string_view range, std::string_view address) {
  return parsed<IpRange>(range).contains(parsed<IpAddress>(address));
}

TEST(IpAddress, PrintsTheCanonicalForm) {
  EXPECT_EQ(parsed<IpAddress>("192.0.2.1").to_string(), "192.0.2.1");
  EXPECT_EQ(parsed<IpAddress>("[2001:DB8:0:0::0001]").to_string(), "2001:db8::1");
  EXPECT_EQ(parsed<IpAddress>("::ffff:c000:201").to_string(), "::ffff:192.0.2.1");
}

TEST(IpAddress, RefusesUnusualNotations) {
  for (const auto text : {""sv, "localhost"sv, "127.1"sv, "0x7f.0.0.1"sv, "010.0.0.1"sv,
                          "2130706433"sv, "1.2.3.256"sv, "1.2.3.4."sv, " 1.2.3.4"sv, "[1.2.3.4]"sv,
                          "1.2.3.4:80"sv, "1.2.3.4\0x"sv, "[::1"sv, "::1]"sv, "fe80::1%eth0"sv}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
}

TEST(IpAddress, KnowsLoopbackInEachForm) {
  for (const char* text : {"127.0.0.1", "127.255.255.255", "::1", "::ffff:127.0.0.2"}) {
    EXPECT_TRUE(parsed<IpAddress>(text).is_loopback()) << text;
  }
  for (const char* text : {"0.0.0.0", "128.0.0.1", "::", "::2", "7f00::1", "::127.0.0.1"}) {
    EXPECT_FALSE(parsed<IpAddress>(text).is_loopback()) << text;
  }
}

TEST(IpAddress, ReadsSocketAddresses) {
  const sockaddr_in v4{.sin_family = AF_INET, .sin_addr = {htonl(0xc0000201)}};
  EXPECT_EQ(IpAddress::from_sockaddr(reinterpret_cast<const sockaddr&>(v4)),
            parsed<IpAddress>("192.0.2.1"));
  const sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  EXPECT_EQ(IpAddress::from_sockaddr(reinterpret_cast<const sockaddr&>(v6)),
            parsed<IpAddress>("::1"));
  const sockaddr_un local{.sun_family = AF_UNIX};
  EXPECT_FALSE(IpAddress::from_sockaddr(reinterpret_cast<const sockaddr&>(local)));
}

TEST(IpRange, RefusesBadRanges) {
  for (const char* text : {"", "/8", "10.0.0.0/", "10.0.0.0/33", "::/129", "10.0.0.0/-1", "10/8",
                           "10.0.0.0/8/8", "10.0.0.0/4294967304"}) {
    EXPECT_FALSE(IpRange::parse(text)) << text;
  }
}

TEST(IpRange, DropsBitsBeyondThePrefix) {
  EXPECT_EQ(parsed<IpRange>("127.0.0.1/8").base.to_string(), "127.0.0.0");
  EXPECT_EQ(parsed<IpRange>("fd00::1/7").base.to_string(), "fc00::");
}

TEST(IpRange, HoldsItsOwnFamilyAndMappedIpv4) {
  EXPECT_TRUE(holds("192.0.2.1", "192.0.2.1"));
  EXPECT_FALSE(holds("192.0.2.1", "192.0.2.0"));
  EXPECT_TRUE(holds("fc00::/7", "fdff::1"));
  EXPECT_TRUE(holds("10.0.0.0/8", "::ffff:10.1.2.3"));
  EXPECT_TRUE(holds("::ffff:0:0/96", "::ffff:10.1.2.3"));
  EXPECT_FALSE(holds("0.0.0.0/0", "a00::"));
  EXPECT_FALSE(holds("::/0", "10.0.0.0"));
}

TEST(IpRange, ExactlyThePrefixBitsMatter) {
  std::mt19937 random(4632);
  for (const unsigned bits : {32U, 128U}) {
    IpAddress base{.is_v6 = bits == 128};
    for (unsigned i = 0; i < bits / 8; ++i) {
      base.bytes[i] = static_cast<std::uint8_t>(random());
    }
    for (unsigned length = 0; length <= bits; ++length) {
      for (unsigned bit = 0; bit < bits; ++bit) {
        IpAddress flipped = base;
        flipped.bytes[bit / 8] ^= static_cast<std::uint8_t>(0x80U >> (bit % 8));
        ASSERT_EQ((IpRange{base, length}.contains(flipped)), bit >= length) << length << " " << bit;
      }
    }
  }
}

}  // namespace
}  // namespace exec_server
