#include "http_runner/policy/address_class.h"

#include <fmt/core.h>

#include <random>

#include "support/text.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

void expect_class(AddressClass expected, std::string_view addresses) {
  for (const std::string_view text : split_list(addresses, ' ')) {
    EXPECT_EQ(classify(ip(text)), expected) << text;
  }
}

TEST(AddressClass, PublicAddressesPassUpToTheEdgeOfEachRange) {
  expect_class(AddressClass::global,
               "1.0.0.0 8.8.8.8 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
               "128.0.0.0 168.63.129.17 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 "
               "192.0.1.0 192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 "
               "223.255.255.255 2001:200::1 2001:4860:4860::8888 2606:4700::1111 2a00:1450::1 "
               "::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1");
}

TEST(AddressClass, SpecialRangesHoldFromFirstAddressToLast) {
  expect_class(AddressClass::special,
               "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 "
               "127.255.255.255 172.16.0.0 172.31.255.255 192.0.0.1 192.0.2.1 192.88.99.1 "
               "192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 "
               "224.0.0.1 240.0.0.0 255.255.255.255 :: ::1 ::8.8.8.8 100::1 64:ff9b:1::808:808 "
               "2001::1 2001:db8::1 3fff::1 5f00::1 fc00:: fdff::1 fec0::1 ff02::1");
}

TEST(AddressClass, KnowsLinkLocalAndMetadataAddresses) {
  expect_class(AddressClass::metadata,
               "169.254.0.0 169.254.169.254 169.254.255.255 100.100.100.200 168.63.129.16 "
               "192.0.0.192 fe80::1 febf::1 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 "
               "fd00:c1::a9fe:a9fe fd00:a9fe:a9fe::1 fd00:42::42");
}

TEST(AddressClass, WrappingInIpv6NeverLowersTheClass) {
  std::mt19937 random(1);
  for (int i = 0; i < 1500; ++i) {
    constexpr std::array<unsigned, 6> kStarts = {0xA9FE, 0x7F00, 0x0A01, 0xC0A8, 0x6440, 0x0808};
    const unsigned high = i % 2 == 0 ? kStarts.at(random() % 6) : random() & 0xFFFFU;
    const unsigned low = random() & 0xFFFFU;
    const std::string hex = fmt::format("{:x}:{:x}", high, low);
    const AddressClass inner = classify(ip("::ffff:" + hex).unmapped());
    for (const std::string& same : {"::ffff:" + hex, "64:ff9b::" + hex, "2002:" + hex + "::1",
                                    "2606:4700::5efe:" + hex, "2606:4700::200:5efe:" + hex}) {
      ASSERT_EQ(classify(ip(same)), inner) << same;
    }
    const std::string teredo =
        fmt::format("2001:0:808:808::{:x}:{:x}", high ^ 0xFFFFU, low ^ 0xFFFFU);
    for (const std::string& never_public :
         {"::" + hex, "::ffff:0:" + hex, "64:ff9b:1::" + hex, teredo}) {
      ASSERT_EQ(classify(ip(never_public)), std::max(inner, AddressClass::special)) << never_public;
    }
  }
}

TEST(AddressRules, WithoutAPolicyOnlyMetadataAddressesAreRefused) {
  const Policy open({.mode = Mode::open});
  EXPECT_TRUE(allows(open, "http://127.0.0.1:8080/"));
  EXPECT_TRUE(allows(open, "http://a.test/", "10.0.0.1"));
  EXPECT_FALSE(refusal_of(open, request_to("http://a.test/", "TRACE")));
  EXPECT_FALSE(allows(open, "http://a.test/", "169.254.169.254"));
  for (const char* url : {"http://169.254.169.254/", "http://0xa9fea9fe/", "http://[fe80::1]/",
                          "http://[::ffff:169.254.169.254]/"}) {
    EXPECT_FALSE(allows(open, url)) << url;
  }
}

TEST(AddressRules, APrivateAddressNeedsPrivateOrARuleThatNamesIt) {
  const Policy policy = policy_of(R"(
    allow = [{hosts = ["*", "0.0.0.0/0", "localhost"]},
             {hosts = "inside.test", private = true},
             {hosts = ["10.1.0.0/16", "10.3.0.0/16:8080"]}])");
  EXPECT_TRUE(allows(policy, "http://inside.test/", "192.168.0.1"));
  EXPECT_FALSE(allows(policy, "http://a.test/", "192.168.0.1"));
  EXPECT_FALSE(allows(policy, "http://192.168.0.1/"));
  EXPECT_TRUE(allows(policy, "http://10.1.2.3/"));
  EXPECT_TRUE(allows(policy, "http://a.test/", "10.1.2.3"));
  EXPECT_FALSE(allows(policy, "http://a.test/", "10.3.2.1"));
  EXPECT_TRUE(allows(policy, "http://localhost/", "::1"));
  EXPECT_FALSE(allows(policy, "http://a.test/", "127.0.0.1"));
  EXPECT_FALSE(allows(policy, "http://localhost/", "10.1.2.3"));
  EXPECT_FALSE(allows(policy, "http://localhost/", "8.8.8.8"));
}

TEST(AddressRules, ARangeAllowsNoNameByItself) {
  EXPECT_FALSE(allows(policy_of("allow.hosts = '10.0.0.0/8'"), "http://a.test/", "10.0.0.1"));
}

TEST(AddressRules, AMetadataAddressNeedsARuleWrittenForIt) {
  const Policy wide = policy_of(
      "allow = {hosts = ['*', '0.0.0.0/0', '100.64.0.0/10', 'fc00::/7'], private = true}");
  for (const char* address : {"169.254.169.254", "100.100.100.200", "fd00:ec2::254"}) {
    EXPECT_FALSE(allows(wide, "http://a.test/", address)) << address;
  }
  const Policy named = policy_of("allow.hosts = ['a.test', '169.254.0.0/16', 'fd00:ec2::254']");
  EXPECT_TRUE(allows(named, "http://169.254.169.254/"));
  EXPECT_TRUE(allows(named, "http://a.test/", "fd00:ec2::254"));
  EXPECT_FALSE(allows(named, "http://169.254.169.254:81/"));
}

TEST(AddressRules, ADeniedRangeHoldsUnderAnyNameOrWrapping) {
  const Policy policy = policy_of(R"(
    allow = {hosts = "*:*", private = true}
    deny.hosts = ["8.8.8.0/24", "localhost"])");
  for (const char* address : {"8.8.8.8", "::ffff:8.8.8.8", "64:ff9b::808:808", "2002:808:808::",
                              "127.0.0.2", "::1", "0.0.0.0", "::", "::ffff:0.0.0.0"}) {
    EXPECT_FALSE(allows(policy, "http://a.test:81/", address)) << address;
  }
  EXPECT_TRUE(allows(policy, "http://a.test:81/", "8.8.9.8"));
}

TEST(AddressRules, ReportModeStillRefusesMetadataAddresses) {
  const Policy policy = policy_of("mode = 'report'");
  EXPECT_FALSE(refusal_of(policy, request_to("http://10.0.0.1/")).value_or(Refusal()).is_enforced);
  const Refusal refusal = refusal_of(policy, request_to("http://169.254.1.1/")).value_or(Refusal());
  EXPECT_TRUE(refusal.is_enforced);
  EXPECT_EQ(refusal.rule, "builtin:metadata-address");
}

TEST(AddressRules, LiteralsAndWellKnownNamesAreJudgedThroughAProxy) {
  const Policy policy = policy_of("proxy = 'http://proxy.test:3128'\nallow.hosts = '*'");
  for (const char* url :
       {"http://10.0.0.1/", "http://localhost/", "http://a.localhost./",
        "http://metadata.google.internal/", "http://10.0.0.1../", "http://0x7f.1.%2e/"}) {
    EXPECT_TRUE(policy.judge(Subject(request_to(url))).refusal) << url;
  }
  EXPECT_FALSE(policy.judge(Subject(request_to("http://a.test/"))).refusal);
}

}  // namespace
}  // namespace exec_server::policy
