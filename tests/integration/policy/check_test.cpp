#include "tests/integration/policy/scene.h"

namespace exec_server::test {
namespace {

class Check : public testing::Test {
 protected:
  Finished check(Arguments arguments, const Environment& environment = {{"TOKEN", kToken}}) {
    arguments.insert(arguments.begin(), {"check", "--policy", policy_});
    return run_exec_server(arguments, dns.applied_to({.environment = environment}));
  }

  FakeDns dns;

 private:
  TempDir files_;
  std::string policy_ = files_.write("policy.toml", R"([[allow]]
    name = "read"
    hosts = "api.test"
    methods = "GET"
    [[allow]]
    hosts = "api.test"
    clients = "ci"
    [[secret]]
    env = "TOKEN"
    hosts = "api.test")");
};

TEST_F(Check, ValidatesTheFileAndItsSecrets) {
  const Finished valid = check({});
  EXPECT_EQ(valid.status, 0);
  EXPECT_EQ(valid.output, "valid: 2 allow, 0 deny, 1 secret\n");
  const Finished missing = check({}, {});
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.errors, HasSubstr("policy.toml:9: the environment variable TOKEN"));
  EXPECT_EQ(check({"--skip-secret-values"}, {}).status, 0);
}

TEST_F(Check, ExplainsARequestWithoutTheNetwork) {
  const Finished allowed = check({"get", "https://API.test/a?b"});
  EXPECT_EQ(allowed.status, 0);
  EXPECT_THAT(allowed.output, HasSubstr("allowed: get https://api.test/a by rule `read`\n"));
  EXPECT_THAT(allowed.output, HasSubstr("secret TOKEN is sent in authorization\n"));
  EXPECT_THAT(allowed.output, Not(HasSubstr(kToken)));
  EXPECT_THAT(check({"http://api.test/"}).output, HasSubstr("secret TOKEN is not sent"));

  const Finished denied = check({"PUT", "https://api.test/"});
  EXPECT_EQ(denied.status, 1);
  EXPECT_THAT(denied.output, HasSubstr("rule `read` allows this host, but not this method"));
  EXPECT_THAT(dns.lookups(), testing::IsEmpty());
}

TEST_F(Check, CanSupposeAClientAndAnAddress) {
  EXPECT_EQ(check({"--client", "ci", "PUT", "https://api.test/"}).status, 0);
  EXPECT_EQ(check({"--address", "127.0.0.1", "https://api.test/"}).status, 1);
}

TEST_F(Check, BadArgumentsAreNotAVerdict) {
  EXPECT_EQ(check({"GET"}).status, 2);
  EXPECT_EQ(check({"GET", "api.test"}).status, 2);
  EXPECT_EQ(run_exec_server({"check"}).status, 2);
}

}  // namespace
}  // namespace exec_server::test
