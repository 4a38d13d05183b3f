#include "http_runner/credentials/evidence.h"

#include <gtest/gtest.h>

#include <random>

#include "support/text.h"

namespace exec_server {
namespace {

const std::string kRandom = "q7Zr2Lm9Xw4Tb8Kd1Vn6Hs3Fy5Gc0Pj8Ra2U";

TEST(Evidence, ANameIsReadAsWords) {
  for (const char* name : {"NPM_TOKEN", "secretAccessKey", "user[password]", "PGPASSWORD", "_auth",
                           "MYSQL_PWD", "X-RapidAPI-Key", "AWS_ACCESS_KEY_ID", "SECRET_KEY_BASE",
                           "SecretString", "SECRETKEY", "DB_PW"}) {
    EXPECT_EQ(read_name(name), NameSays::surely) << name;
  }
  for (const char* name : {"key", "BW_SESSION", "SENTRY_DSN", "MAX_TOKENS"}) {
    EXPECT_EQ(read_name(name), NameSays::perhaps) << name;
  }
  for (const char* name : {"progressToken", "Idempotency-Key", "lib/token.js", "OLDPWD", "PATH",
                           "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD",
                           "bearer_token_env_var", "VAULT_TOKEN_FILE", "BYPASS", "", "_"}) {
    EXPECT_EQ(read_name(name), NameSays::nothing) << name;
  }
}

TEST(Evidence, TellsChanceFromWords) {
  std::mt19937 random(1);
  const std::string small = "abcdefghijklmnopqrstuvwxyz0123456789",
                    both = small + to_upper(small.substr(0, 26));
  for (const std::string& alphabet :
       {small.substr(20), small, both, both + "+/", both + "!#$%&*-_"}) {
    int missed = 0;
    for (int round = 0; round < 1000; ++round) {
      std::string value(32, ' ');
      std::ranges::generate(value, [&] { return alphabet[random() % alphabet.size()]; });
      missed += may_be_random(value) ? 0 : 1;
    }
    EXPECT_LE(missed, 5) << alphabet;
  }
  for (const char* value :
       {"Password", "Passwortschutz", "Пароль_не_подходит", "errors.password.tooShort",
        "MyApiKeyName", "^10.2.3-beta.1", "2024-01-02T10:00:00Z", "[a-zA-Z_][a-zA-Z0-9_]*",
        "icons/key_24dp.svg"}) {
    EXPECT_FALSE(may_be_random(value)) << value;
  }
}

TEST(Evidence, AVariableIsOneByItsValueAlone) {
  for (const std::string& value : std::vector<std::string>{
           "ghp_" + kRandom, "a b sk-" + kRandom, "AKIA" + to_upper(kRandom.substr(0, 16)),
           "eyJhbGc.eyJzdWI." + kRandom, "-----BEGIN RSA PRIVATE KEY-----\n" + kRandom,
           "redis://:hunter2@db:6379", "https://" + kRandom + "@git.example/",
           "https://ann:pa/ss@a.example/", "Server=db;PWD=hunter2;", "root:pw@tcp(db:3306)/app",
           "jdbc:oracle:thin:scott/pw@db", "-v --token x", "-Dhttp.proxyPassword=x",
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
           {"PWD", "/home/ann"},
           {"IMAGE", "app:1@sha256:ab"},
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
