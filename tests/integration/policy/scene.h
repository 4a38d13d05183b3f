#pragma once

#include <fmt/core.h>

#include <csignal>

#include "tests/common/harness.h"

namespace exec_server::test {

using testing::HasSubstr;
using testing::Not;

inline const std::string kToken = "tok-4f9a/1c7e+2b";
inline const std::string kMaskedToken(kToken.size(), '*');

// The real server under a policy, with an audit log and the variable TOKEN. `api` and `other` are
// origins on loopback, and every name that a test uses is mapped to loopback.
class PolicyScene : public testing::Test {
 protected:
  // In `policy`, {api} and {other} stand for those origins' addresses.
  std::string write_policy(const std::string& policy) {
    return files.write("policy.toml",
                       fmt::format(fmt::runtime(policy), fmt::arg("api", api.authority()),
                                   fmt::arg("other", other.authority())));
  }

  void start(const std::string& policy, Arguments arguments = {}, Environment environment = {}) {
    arguments.insert(arguments.end(),
                     {"--policy", write_policy(policy), "--audit-log", files.path("audit")});
    environment.emplace("TOKEN", kToken);
    client.reset();
    server = std::make_unique<Server>(arguments, ProcessOptions{.environment = environment});
    client = std::make_unique<RpcClient>(*server);
  }

  Fetched fetch(const Params& params) { return client->fetch(params); }

  // A URL of `api` under another name.
  std::string api_as(const std::string& name) {
    server->dns().map(name);
    return api.url_as(name);
  }

  // Waits until the log has at least `count` lines.
  std::vector<Json> audit_lines(std::size_t count) {
    std::vector<Json> lines;
    wait_until("audit lines", [&] {
      lines.clear();
      const std::string text = files.read("audit");
      for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos;
           at = end + 1) {
        lines.push_back(Json::parse(text.substr(at, end - at)));
      }
      return lines.size() >= count;
    });
    return lines;
  }

  void SetUp() override {
    api.on("/", respond_with(200, "api"));
    other.on("/", respond_with(200, "other"));
  }

  TempDir files;
  Origin api;
  Origin other;
  std::unique_ptr<Server> server;
  std::unique_ptr<RpcClient> client;
};

inline void expect_denied(const Fetched& fetched, const std::string& text) {
  EXPECT_EQ(fetched.code, -32603) << fetched;
  EXPECT_EQ(fetched.kind, "denied");
  EXPECT_THAT(fetched.error, testing::StartsWith("http/request failed: "));
  EXPECT_THAT(fetched.error, HasSubstr(text));
}

// `expected` is a JSON object with some of the line's fields.
inline void expect_fields(const Json& line, std::string_view expected) {
  const Json fields = Json::parse(expected);
  for (const auto& field : fields.items()) {
    EXPECT_EQ(line.at(field.key()), field.value()) << field.key() << " in " << line;
  }
}

}  // namespace exec_server::test
