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

TEST(CheckSecrets, SaysWhyOneForTheHostIsNotSent) {
  const TempDir files;
  const std::string policy = files.write("p.toml", R"(allow.hosts = "*:*"
    secret = [{env = "A", hosts = ["a.test:81", "a.test"], methods = "GET", paths = "/r"},
              {env = "B", hosts = "b.test"}, {env = "C", hosts = "b.test"}])");
  const std::string partly = "secret A is not sent: its block has this host, but not ";
  const std::vector<std::array<std::string, 3>> cases = {
      {"GET", "https://a.test/r", "secret A is sent in authorization\n"},
      {"GET", "https://a.test/x", partly + "this path\n"},
      {"GET", "https://a.test/r/a%2Fb", "secret A is sent in authorization\n"},
      {"GET", "https://a.test/r/..%2Fb", partly + "a path that an origin could read in two ways\n"},
      {"GET", "https://a.test:82/r", partly + "this scheme and port\n"},
      {"PUT", "https://a.test/r", partly + "this method\n"},
      {"GET", "https://b.test/", "secret C is not sent unless the client names it: an earlier"},
      {"GET", "http://b.test/", "secret B is not sent: plain http"}};
  for (const auto& [method, url, line] : cases) {
    EXPECT_THAT(
        run_exec_server({"check", "--policy", policy, "--skip-secret-values", method, url}).output,
        HasSubstr(line));
  }
}

}  // namespace
}  // namespace exec_server::test
