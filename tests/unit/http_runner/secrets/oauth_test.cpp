#include "http_runner/secrets/oauth/discovery.h"
#include "http_runner/secrets/oauth/login.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

TEST(OauthChallenge, OnlyBearersParametersCount) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(Bearer scope="a b")", "a b"},
      {R"(bearer realm="scope=x, \"y", SCOPE = a,error=b)", "a"},
      {R"(Basic scope="x", Bearer scope="a", DPoP scope="y")", "a"},
      {R"(Bearer realm="r", DPoP scope="y")", ""},
      {R"(Bearer ,, = "open)", ""}};
  for (const auto& [value, scope] : cases) {
    EXPECT_EQ(oauth::challenge_parameter({{"www-authenticate", value}}, "scope"), scope) << value;
  }
}

TEST(OauthLogin, AServersScopeStaysTextInTheCommand) {
  EXPECT_EQ(oauth::login_command(*parse_url("https://h/mcp?key=1"), "a'; $(b)"),
            R"(exec-server login https://h/mcp --scope='a'\''; $(b)')");
}

TEST(OauthDiscovery, ReachesPublicAddressesAndWhatThePolicyNames) {
  const Policy given =
      policy_of("allow.hosts = 'sso.corp'\nallow.private = true\ndeny.hosts = 'denied.example'");
  const auto own = policy_for_own_requests(given, *parse_url("https://mcp.corp/mcp"));
  const auto reaches = [&](const char* url, const char* address) {
    ClientRequest request = request_to(url);
    request.client = "exec-server";
    return !refusal_of(*own, request, address);
  };
  EXPECT_TRUE(reaches("https://login.example", "93.184.216.34"));
  EXPECT_TRUE(reaches("https://sso.corp", "10.0.0.1"));
  EXPECT_TRUE(reaches("https://mcp.corp", "10.0.0.1"));
  EXPECT_FALSE(reaches("https://denied.example", "93.184.216.34"));
  for (const char* address : {"10.0.0.1", "127.0.0.1", "169.254.169.254", "::1"}) {
    EXPECT_FALSE(reaches("https://login.example", address)) << address;
  }
  EXPECT_FALSE(reaches("https://localhost", "127.0.0.1"));
  EXPECT_FALSE(reaches("https://mcp.corp", "169.254.169.254"));
}

}  // namespace
}  // namespace exec_server::policy
