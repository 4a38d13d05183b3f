#include "http_runner/credentials/evidence.h"

#include <gtest/gtest.h>

#include "support/text.h"

namespace exec_server {
namespace {

const std::string kRandom = "q7Zr2Lm9Xw4Tb8Kd1Vn6Hs3Fy5Gc0Pj8Ra2U";

TEST(Evidence, ANameIsReadAsWords) {
  for (const char* name :
       {"NPM_TOKEN", "secretAccessKey", "user[password]", "PGPASSWORD", "_auth", "MYSQL_PWD",
        "X-RapidAPI-Key", "AWS_ACCESS_KEY_ID", "SECRET_KEY_BASE", "TF_TOKEN_app_terraform_io"}) {
    EXPECT_EQ(read_name(name), NameSays::surely) << name;
  }
  for (const char* name : {"key", "BW_SESSION", "SENTRY_DSN", "MAX_TOKENS"}) {
    EXPECT_EQ(read_name(name), NameSays::perhaps) << name;
  }
  for (const char* name :
       {"PWD", "OLDPWD", "PATH", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM",
        "KEYBOARD", "bearer_token_env_var", "VAULT_TOKEN_FILE", "BYPASS", "", "_"}) {
    EXPECT_EQ(read_name(name), NameSays::nothing) << name;
  }
}

TEST(Evidence, AVariableIsOneByItsValueAlone) {
  for (const std::string& value : std::vector<std::string>{
           "ghp_" + kRandom, "a b sk-" + kRandom, "AKIA" + to_upper(kRandom.substr(0, 16)),
           "eyJhbGc.eyJzdWI." + kRandom, "-----BEGIN RSA PRIVATE KEY-----\nabc",
           "redis://:hunter2@db:6379", "https://" + kRandom + "@git.example/",
           "https://ann:pa/ss@a.example/", "Server=db;Password=hunter2;", "-Dhttp.proxyPassword=x",
           "Bearer " + kRandom, R"({"auths":{"a":{"auth":"YTpi"}}})",
           "https://a.example/?api_key=x", "https://hooks.slack.com/services/T0/B0/" + kRandom}) {
    EXPECT_TRUE(is_credential_variable("PLAIN", value)) << value;
  }
}

TEST(Evidence, OrdinaryVariablesAreNone) {
  for (const auto& [name, value] : std::map<std::string, std::string>{
           {"LS_COLORS", "rs=0:*.key=01;31:*.pem=01"},
           {"REMOTE", "ssh://git@git.example:22/a"},
           {"REGISTRY", "https://a.example:8443/@acme/app"},
           {"LIST", "http://a.example,http://[::1]:80/a@b"},
           {"COMMIT", "89dcb18f6a3e0c1d2b4a5968778695a4b3c2d1e0"},
           {"MESSAGE", "Fix token: it ran out too soon"},
           {"DESKTOP_SESSION", "plasma-wayland-session"},
           {"USE_TOKEN", "false"},
           {"MAX_TOKENS", "4096"},
           {"BRANCH", "sk-make-the-long-named-thing-work"},
           {"CERTIFICATE", "-----BEGIN CERTIFICATE-----\nabc"},
           {"DBUS_SESSION_BUS_ADDRESS", "unix:path=/run/user/1/bus,guid=" + kRandom}}) {
    EXPECT_FALSE(is_credential_variable(name, value)) << name;
  }
}

TEST(Evidence, OnlyTheCredentialLeavesAText) {
  EXPECT_EQ(
      without_credentials(
          "https://a:b@one.example/x,https://t@two.example?token=abc&n=1 ghp_" + kRandom, "*"),
      "https://one.example/x,https://two.example?token=*&n=1 *");
}

}  // namespace
}  // namespace exec_server
