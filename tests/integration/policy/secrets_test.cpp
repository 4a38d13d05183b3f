#include "tests/integration/policy/scene.h"

namespace exec_server::test {
namespace {

class Secrets : public PolicyScene {
 protected:
  // Both origins are allowed, and TOKEN is for `api` alone.
  void start_with_secret(const std::string& more_keys = "", const std::string& top = "") {
    start(top + "allow.hosts = ['{api}', '{other}']\n[[secret]]\nenv = 'TOKEN'\nhosts = '{api}'\n" +
          more_keys);
  }

  bool advertises_secrets() {
    const Json info = client->call("environment/info")["result"];
    return info.value("capabilities", Json::object()).value("httpHeaderEnvVars", false);
  }
};

Params naming_secret(Params params, const std::string& header, const std::string& prefix,
                     const std::string& secret) {
  params.json["headers"].push_back({{"name", header}, {"value", prefix}, {"valueEnvVar", secret}});
  return params;
}

void echo_authorization(Exchange& exchange) {
  const std::string value = exchange.request().header("authorization").value_or("none");
  exchange.respond(200, gzipped("<" + value + ">"),
                   {{"content-encoding", "gzip"}, {"x-got", value}});
}

TEST_F(Secrets, AClientWithNoTokenCallsTheApiReachesNothingElseAndIsLogged) {
  Authority authority;
  Origin secure({.tls = authority.issue("DNS:api.test")});
  secure.on("*", [](Exchange& exchange) {
    const bool is_known = exchange.request().header("authorization") == "Bearer " + kToken;
    exchange.respond(is_known ? 200 : 401, "hello, " + kToken);
  });
  start(R"(
    [[allow]]
    name = "read"
    hosts = "api.test:*"
    methods = "GET"
    private = true
    [[secret]]
    env = "TOKEN"
    hosts = "api.test:*")",
        {"--ca-file", authority.ca_file()});
  server->dns().map("api.test");
  const std::string url = secure.url_as("api.test", "/me");

  const Fetched answer = fetch(get(url));
  EXPECT_EQ(answer.status, 200) << answer;
  EXPECT_EQ(answer.body, "hello, " + kMaskedToken);
  expect_denied(fetch(Params("DELETE", url)), "`read`");
  expect_denied(fetch(get(other.url())), "no rule allows");
  EXPECT_EQ(fetch(naming_secret(get(other.url()), "authorization", "", "TOKEN")).code, -32602);
  EXPECT_EQ(other.connections(), 0U);

  const auto lines = audit_lines(4);
  expect_fields(lines[0], R"({"decision": "allowed", "rule": "read", "secrets": ["TOKEN"]})");
  expect_fields(lines[1], R"({"decision": "denied", "method": "DELETE", "secrets": []})");
  expect_fields(lines[2], R"({"decision": "denied", "error_kind": "denied"})");
  expect_fields(lines[3], R"({"decision": "denied", "rule": "builtin:value-env-var"})");
  server->stop();
  EXPECT_THAT(files.read("audit") + server->errors(), Not(HasSubstr(kToken)));
}

TEST_F(Secrets, ReplaceTheClientsHeader) {
  start_with_secret();
  fetch(get(api.url()).header("Authorization", "a").header("authorization", "b"));
  EXPECT_THAT(api.last_request().header_values("authorization"),
              testing::ElementsAre("Bearer " + kToken));
  EXPECT_FALSE(advertises_secrets());
}

TEST_F(Secrets, OneOnRequestGoesOnlyWhenNamed) {
  start_with_secret("header = 'x-key'\non_request = true");
  EXPECT_TRUE(advertises_secrets());
  fetch(get(api.url()));
  EXPECT_EQ(api.last_request().header("x-key"), std::nullopt);
  fetch(naming_secret(get(api.url()), "X-Key", "key=", "TOKEN"));
  EXPECT_EQ(api.last_request().header("x-key"), "key=" + kToken);
}

TEST_F(Secrets, AnyOtherValueEnvVarIsRefusedAlikeEvenInReportMode) {
  start_with_secret("on_request = true", "mode = 'report'\n");
  const auto refusal = [&](const Params& params, const std::string& header, const char* name) {
    Fetched fetched = fetch(naming_secret(params, header, "", name));
    EXPECT_EQ(fetched.code, -32602) << fetched;
    for (std::size_t at = 0; (at = fetched.error.find(name)) != std::string::npos;) {
      fetched.error.replace(at, std::string_view(name).size(), "?");
    }
    return fetched.error;
  };
  const std::string for_unset = refusal(get(other.url()), "authorization", "UNSET");
  EXPECT_THAT(for_unset, HasSubstr("[[secret]]\nenv = \"?\""));
  EXPECT_EQ(refusal(get(other.url()), "authorization", "PATH"), for_unset);
  EXPECT_EQ(refusal(get(other.url()), "authorization", "TOKEN"), for_unset);
  refusal(get(api.url()), "x-echo", "TOKEN");
  refusal(Params("TRACE", api.url()), "authorization", "TOKEN");
  refusal(get(api.url()).header("host", "other.test"), "authorization", "TOKEN");
  EXPECT_EQ(api.connections() + other.connections(), 0U);

  Server open;
  EXPECT_EQ(RpcClient(open).fetch(naming_secret(get(api.url()), "x", "", "PATH")).code, -32602);
}

TEST_F(Secrets, AreDecidedAfreshOnEachHop) {
  start_with_secret("paths = '/in'\nheader = 'x-key'");
  api.on("/in/first", redirect_to("/out"));
  api.on("/out", redirect_to(other.on("/away", redirect_to(api.url("/in/last")))));
  api.on("/in/last", respond_with(200));
  for (const Params& params : {get(api.url("/in/first")),
                               naming_secret(get(api.url("/in/first")), "x-key", "", "TOKEN")}) {
    const std::size_t first = api.requests().size();
    ASSERT_EQ(fetch(params).status, 200);
    const auto seen = api.requests();
    EXPECT_EQ(seen.at(first).header("x-key"), kToken);
    EXPECT_EQ(seen.at(first + 1).header("x-key"), std::nullopt);
    EXPECT_EQ(other.last_request().header("x-key"), std::nullopt);
    EXPECT_EQ(seen.at(first + 2).header("x-key"), kToken);
  }
}

TEST_F(Secrets, OneEchoedInALocationIsNotCarriedOn) {
  start_with_secret();
  other.on("*", respond_with(200));
  const Fetched fetched = fetch(get(api.on("/go", redirect_to(other.url("/" + kToken)))));
  EXPECT_EQ(other.last_request().target, "/" + kMaskedToken);
  EXPECT_EQ(fetched.url, other.url("/" + kMaskedToken));
}

TEST_F(Secrets, PlainHttpToANameNeedsAPatternThatSaysSo) {
  start(R"(
    allow.hosts = "*.test:*"
    allow.private = true
    secret.env = "TOKEN"
    secret.hosts = ["a.test:*", "http://b.test:*"])");
  EXPECT_EQ(fetch(get(api_as("a.test"))).status, 200);
  EXPECT_EQ(api.last_request().header("authorization"), std::nullopt);
  fetch(get(api_as("b.test")));
  EXPECT_EQ(api.last_request().header("authorization"), "Bearer " + kToken);
}

TEST_F(Secrets, AnEchoIsScrubbedEvenWhenRawBytesWereAskedFor) {
  start_with_secret("basic_user = 'git'");
  const Fetched fetched = fetch(get(api.on("/echo", echo_authorization))
                                    .header("accept-encoding", "br, gzip;q=0.5, *")
                                    .with("decompress", false));
  const std::string encoded = to_base64("git:" + kToken);
  EXPECT_EQ(api.last_request().header("authorization"), "Basic " + encoded);
  EXPECT_EQ(api.last_request().header("accept-encoding"), "gzip;q=0.5");
  const std::string masked = "Basic " + std::string(encoded.size(), '*');
  EXPECT_EQ(fetched.header("x-got"), masked);
  EXPECT_EQ(fetched.body, "<" + masked + ">");
}

TEST_F(Secrets, ScrubbingCrossesChunksAndDelaysNothingElse) {
  start_with_secret();
  const int id = client->start(get(api.url("/stream")).stream());
  Exchange stream = api.next();
  stream.begin();
  ASSERT_EQ(client->result(id).status, 200);
  for (std::size_t cut = 1; cut < kToken.size(); ++cut) {
    stream.chunk("<" + kToken.substr(0, cut));
    ASSERT_EQ(client->read(1), "<");
    stream.chunk(kToken.substr(cut) + ">");
    ASSERT_EQ(client->read(kToken.size() + 1), kMaskedToken + ">");
  }
  stream.chunk("tok");
  stream.end();
  EXPECT_EQ(client->collect().body, "tok");
}

TEST_F(Secrets, AResponseThatCannotBeScrubbedFails) {
  start_with_secret();
  for (const char* coding : {"br", "gzip, gzip"}) {
    const std::string url =
        api.on("/odd", respond_with(200, kToken, {{"content-encoding", coding}}));
    const Fetched fetched = fetch(get(url).stream());
    EXPECT_EQ(fetched.kind, "decode") << fetched;
    EXPECT_EQ(fetched.body, "");
  }
  EXPECT_EQ(fetch(Params("HEAD", api.url("/odd"))).status, 200);
}

TEST_F(Secrets, NoErrorQuotesOne) {
  start_with_secret();
  for (const std::string& response :
       {kToken + "\r\n\r\n", "HTTP/1.1 200 OK\r\ncontent-length: " + kToken + "\r\n\r\n",
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + kToken + "\r\n"}) {
    const Fetched fetched = fetch(get(api.on("/bad", send_raw(response))));
    EXPECT_THAT(fetched.reply.dump(), Not(HasSubstr(kToken)));
    EXPECT_FALSE(fetched.ok()) << response;
  }
}

TEST_F(Secrets, SighupReadsARotatedFile) {
  files.write("token", "first-value\n");
  start("allow.hosts = '{api}'\n[[secret]]\nname = 'T'\nfile = 'token'\nhosts = '{api}'");
  const auto sent = [&] {
    fetch(get(api.url()));
    return api.last_request().header("authorization");
  };
  EXPECT_EQ(sent(), "Bearer first-value");
  files.write("token", "second-value\n");
  server->signal(SIGHUP);
  wait_until("the new secret", [&] { return sent() == "Bearer second-value"; });
}

}  // namespace
}  // namespace exec_server::test
