#include "sandbox/view/settings.h"

#include <gmock/gmock.h>

#include "sandbox/git/git_settings.h"

namespace exec_server::client {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;

TEST(Settings, LinesKeepTheirMirrors) {
  EXPECT_EQ(
      without_tokens(
          ".npmrc",
          "\xEF\xBB\xBF_auth = loot\n; //a/:_authToken=loot\nregistry=https://a:loot@a.example/\n"
          "  //a.example:8443/:_password=\"loot\"\n@acme:registry=https://b.example\n"
          "key=\"-----BEGIN PRIVATE KEY-----\nloot\n-----END PRIVATE KEY-----\"\nalways-auth=true"),
      "registry=https://a.example/\n@acme:registry=https://b.example\nalways-auth=true\n");
  EXPECT_EQ(without_tokens(
                ".yarnrc.yml",
                "npmScopes:\n  acme:\n    npmAuthToken: loot\n    npmAuthIdent: a:loot\n    x: y"),
            "npmScopes:\n  acme:\n    x: y\n");
}

TEST(Settings, LoseTheWayOutAndValuesOnLaterLines) {
  EXPECT_EQ(without_tokens(".npmrc", "https-proxy=a:loot@proxy:3128\ncafile=/a.pem\nfund=false"),
            "fund=false\n");
  EXPECT_EQ(
      without_tokens(".yarnrc.yml",
                     "npmAuthToken: >-\n  loot\nnpmScopes: { a: { npmAuthToken: loot } }\nx: y"),
      "x: y\n");
  EXPECT_THAT(without_tokens("config", "[http]\nproxy = 'a:loot@proxy'"),
              Optional(Not(HasSubstr("loot"))));
  EXPECT_THAT(for_sandbox({{"http.proxy", "p"}, {"url.git@a:.insteadof", "https://a/"}}),
              testing::IsEmpty());
}

TEST(Settings, TomlAndJsonLoseTokensAtAnyDepth) {
  EXPECT_THAT(without_tokens("config.toml", R"(
                model = "m" # loot
                [model_providers.p]
                env_key = "OPENAI_API_KEY"
                experimental_bearer_token = "loot"
                [mcp_servers.s]
                url = "https://a.example/mcp?api_key=loot"
                args = ["--verbose", "--api-key", "loot", "--token=loot", "last"]
                env = { STRIPE_KEY = "loot", MODE = "fast" }
                http_headers = { Authorization = "Bearer loot" })"),
              Optional(AllOf(Not(HasSubstr("loot")), HasSubstr("env_key = 'OPENAI_API_KEY'"),
                             HasSubstr("MODE = 'fast'"), HasSubstr("'last'"),
                             HasSubstr("https://a.example/mcp?api_key=exec-server-placeholder"))));
  EXPECT_EQ(without_tokens("settings.json", R"({"env": {"ANTHROPIC_API_KEY": "loot", "A": "b"}})"),
            "{\n  \"env\": {\n    \"A\": \"b\"\n  }\n}\n");
}

TEST(Settings, WhatCannotBeReadIsNotShown) {
  EXPECT_EQ(without_tokens("a.toml", "token = loot"), std::nullopt);
  EXPECT_EQ(without_tokens("a.json", "{"), std::nullopt);
  EXPECT_EQ(without_tokens("a.xml", "<a"), std::nullopt);
  EXPECT_EQ(without_tokens(".npmrc", std::string("_\0a\0u\0t\0h\0", 10)), std::nullopt);
}

TEST(GitSettings, AreWrittenSoThatNoValueBecomesAKey) {
  EXPECT_EQ(format_git_settings(
                {{"a.b", "1\n[core]\npager=\"x\\"}, {"a.c"}, {"url.x.\"y\".insteadof", ""}}),
            "[a]\n\tb = \"1\\n[core]\\npager=\\\"x\\\\\"\n\tc\n[url \"x.\\\"y\\\"\"]\n\tinsteadof "
            "= \"\"\n");
}

TEST(GitSettings, OnlyBranchesAndUrlsMayChange) {
  const GitSetting bare{"core.bare", "false"}, url{"remote.a.url", "u"},
      branch{"branch.b.merge", "m"};
  const std::vector before{bare, GitSetting{"remote.a.url", "old"}};
  EXPECT_EQ(turned_back(before, {url, bare, branch}), std::nullopt);
  EXPECT_THAT(turned_back(before, {url, bare, {"remote.a.uploadpack", "evil"}}),
              Optional(ElementsAre(bare, url)));
  EXPECT_THAT(turned_back(before, {bare, {"user.name", "x"}}), Optional(ElementsAre(bare)));
  EXPECT_EQ(turned_back(std::nullopt, {bare, {"user.name", "x"}}), std::nullopt);
}

}  // namespace
}  // namespace exec_server::client
