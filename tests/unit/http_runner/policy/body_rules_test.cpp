#include "http_runner/inspect/mcp/request_reader.h"
#include "http_runner/policy/case.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

std::string fate_of(const std::optional<Refusal>& refusal) {
  if (!refusal) return "allowed";
  return refusal->remedy && refusal->remedy->is_question ? "asked" : "denied";
}

std::string fate_of(const Policy& policy, const ClientRequest& request, const Act& act) {
  const Subject subject(request, request.client);
  const Standing standing = policy.judge(subject);
  return fate_of(standing.refusal ? standing.refusal
                                  : policy.judge_acts(subject, standing, {&act, 1}));
}

std::string fate_of_call(const Policy& policy, const std::string& params) {
  const std::string body = R"({"id":1,"method":"tools/call","params":{"name":"t",)" + params + "}}";
  ClientRequest request = request_to("https://h/", "POST");
  request.body = std::string_view(body);
  const Standing standing = policy.judge(Subject(request));
  JsonReader reader(mcp::kRequestRules);
  const mcp::Reading reading = mcp::read_request(request, reader, [&](std::string_view tool) {
    return ArgumentNeeds{standing.body.judged_arguments(tool)};
  });
  return reading.doubt ? "unreadable" : fate_of(policy, request, reading.calls.at(0));
}

TEST(McpArguments, WhatIsInDoubtFitsADenyRuleAndNoAllowRule) {
  const std::string keys =
      R"({hosts = "h", mcp_tools = "t", mcp_arguments = {"/a/0/p~1q" = "acme/*"}})";
  const Policy allow = policy_of("allow = " + keys),
               deny = policy_of("allow.hosts = 'h'\ndeny = " + keys);
  const std::vector<std::array<std::string, 3>> cases = {
      {R"("arguments":{"a":[{"p/q":"acme/app"}]})", "allowed", "denied"},
      {R"("arguments":{"a":[{"p/q":"other/app"}]})", "denied", "allowed"},
      {R"("arguments":{"a":[]})", "denied", "allowed"},
      {R"("arguments":{"a":[{"p/q":" ./ACME//app"}]})", "denied", "denied"},
      {R"("arguments":{"a":[{"p/q":"acme/../other"}]})", "denied", "denied"},
      {R"("arguments":{"a":[{"p/q":"acme/%2e%2e\\other"}]})", "denied", "denied"},
      {R"("arguments":{"a":[{"p/q":"x/../acme/app"}]})", "denied", "denied"},
      {R"("arguments":{"a":[{"p/q":["acme/app"]}]})", "denied", "denied"},
      {R"("arguments":{"a":"[{\"p/q\":\"acme/app\"}]"})", "denied", "denied"},
      {R"("Arguments":{"a":[{"p/q":"acme/app"}]})", "denied", "denied"},
      {R"("arguments":{"a":[{"p/q":"acme/app"}],"b":1,"B":2})", "allowed", "denied"},
      {R"("arguments":{"a":[{"p/q":"acme/app"}],"A":[]})", "unreadable", "unreadable"}};
  for (const auto& [params, under_allow, under_deny] : cases) {
    EXPECT_EQ(fate_of_call(allow, params), under_allow) << params;
    EXPECT_EQ(fate_of_call(deny, params), under_deny) << params;
  }
}

TEST(McpTasks, AToolFollowsItsOwnAndAListNeedsNamingAmongClients) {
  ClientRequest request = request_to("https://h/", "POST");
  request.client = "ci-7";
  const auto fate = [&](const std::string& keys, const char* method) {
    return fate_of(policy_of("allow = {hosts = 'h', " + keys + "}"), request, McpCall{method});
  };
  EXPECT_EQ(fate("mcp_tools = 't', mcp_methods = 'ping'", "tasks/result"), "allowed");
  EXPECT_EQ(fate("mcp_methods = 'resources/read'", "tasks/result"), "denied");
  EXPECT_EQ(fate("mcp_tools = 't'", "tasks/list"), "allowed");
  EXPECT_EQ(fate("mcp_tools = 't', clients = 'ci-*'", "tasks/list"), "denied");
  EXPECT_EQ(fate("mcp_methods = 'tasks/list', clients = 'ci-*'", "tasks/list"), "allowed");
  EXPECT_EQ(fate("mcp_methods = 'tasks/list', clients = 'dev-*'", "tasks/list"), "denied");
}

ClientRequest git_request(const std::string& target, const std::string& service = "receive-pack") {
  ClientRequest request = request_to("https://h" + target, "POST");
  request.headers = {{"content-type", "application/x-git-" + service + "-request"}};
  request.body = std::string_view("0000");
  return request;
}

TEST(GitRefs, AnAllowRuleAdmitsOnlyGitsThreeEndpoints) {
  const Policy policy = policy_of("allow = {hosts = 'h', paths = '/a', git_refs = 'refs/heads/x'}");
  EXPECT_TRUE(allows(policy, "https://h/a/b.git/info/refs?service=git-upload-pack"));
  EXPECT_FALSE(refusal_of(policy, git_request("/a/b.git/git-upload-pack", "upload-pack")));
  EXPECT_FALSE(refusal_of(policy, git_request("/a/b/git-receive-pack")));
  for (const char* url : {"https://h/a/b.git/info/refs", "https://h/a/b.git/HEAD"}) {
    EXPECT_FALSE(allows(policy, url)) << url;
  }
  for (const char* target :
       {"/a/b.git/git-upload-pack", "/a/b.git/git-receive-pack?a", "/a/b.git/git-receive-pack/",
        "/a/b.git/edit/git-receive-pack", "/a/b;/git-receive-pack"}) {
    EXPECT_TRUE(refusal_of(policy, git_request(target))) << target;
  }
}

TEST(GitRefs, ADenyRuleFindsAPushHoweverItIsSpelt) {
  const Policy policy = policy_of(
      "allow = {hosts = 'h:*', tunnel = true}\ndeny = {hosts = 'h', git_refs = 'refs/heads/main'}");
  for (const char* target :
       {"/a/git-receive-pack", "/a/GIT-receive-pack/", "/a/git%252dreceive%252dpack"}) {
    EXPECT_EQ(fate_of(policy, git_request(target, "other"), RefUpdate{"refs/heads/Main"}), "denied")
        << target;
    EXPECT_EQ(fate_of(policy, git_request(target, "other"), RefUpdate{"refs/heads/b"}), "allowed")
        << target;
  }
  EXPECT_FALSE(policy.wants_tunnel(*parse_url("https://h:22"), "anonymous"));
}

TEST(BodyKeys, ARuleThatCannotDoItsJobIsAnError) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"deny = {hosts = 'h', mcp_methods = 'sampling/createMessage'}", "can never match"},
      {"allow = {hosts = 'h', mcp_methods = 'elicitation/*'}", "can never match"},
      {"ask = {hosts = 'h', methods = 'GET', git_refs = '*'}", "can never match"},
      {"deny = {hosts = 'h', git_refs = 'main'}", "such as refs/heads/main"},
      {"deny = {hosts = 'h', graphql = 'query'}", "unknown key `graphql`"},
      {"allow = {hosts = 'h', graphql = 'mutation'}", "takes only \"query\""},
      {"allow = {hosts = 'h', graphql = 'query', upgrade = true}", "WebSocket"},
      {"allow = {hosts = 'h', git_refs = '*', mcp_tools = 'a'}", "its own block"},
      {"allow = {hosts = 'h', git_delete = true}", "needs `git_refs`"},
      {"allow = {hosts = 'h', mcp_arguments = {'/a' = 'b'}}", "needs `mcp_tools`"},
      {"allow = {hosts = 'h', mcp_tools = 'a', mcp_arguments = {repo = 'b'}}", "write \"/repo\""}};
  for (const auto& one : cases) {
    EXPECT_THAT([&] { policy_of(one.first); },
                testing::ThrowsMessage<ConfigError>(HasSubstr(one.second)));
  }
}

TEST(Grants, NeverOpenAMetadataAddressOrLiftADenyRule) {
  const Policy policy(parse_policies(
      {{"p.toml", "deny.hosts = '10.1.0.0/16'\nask = {hosts = '*', private = true}"}},
      {.asks_about_rest = true}));
  for (const char* url :
       {"http://169.254.169.254/", "http://[::ffff:169.254.169.254]/", "http://10.1.2.3/"}) {
    EXPECT_FALSE(refusal_of(policy, request_to(url)).value().remedy) << url;
  }
  const Grant grant = refusal_of(policy, request_to("http://h/")).value().remedy->grant;
  const Grant forged{"[[allow]]\nhosts = '169.254.169.254'", grant.lifts};
  const auto granted = policy.with(std::array{grant, forged});
  EXPECT_TRUE(allows(*granted, "http://h/", "10.2.0.1"));
  EXPECT_FALSE(allows(*granted, "http://h/", "10.1.0.1"));
  EXPECT_FALSE(allows(*granted, "http://h/", "169.254.169.254"));
  EXPECT_FALSE(allows(*granted, "http://169.254.169.254/"));
}

std::shared_ptr<const Policy> asking_policy(const std::string& text) {
  return std::make_shared<Policy>(parse_policies({{"p.toml", text}}, {.asks_about_rest = true}));
}

TEST(Grants, AreNotOfferedWhereTheyWouldLiftARuleAboutBodies) {
  const auto policy =
      asking_policy(R"(allow = [{hosts = "git", paths = "/a.git", git_refs = "refs/heads/x"},
                                                {hosts = "api", paths = "/graphql", graphql = "query"}])");
  for (const char* url : {"https://git/", "https://api/"}) {
    ClientRequest request = request_to(url, "POST");
    EXPECT_FALSE(refusal_of(*policy, request).value().remedy) << url;
    request.method = "CONNECT";
    request.kind = RequestKind::tunnel;
    EXPECT_FALSE(refusal_of(*policy, request).value().remedy) << url;
  }
  ClientRequest socket = request_to("https://api/graphql");
  socket.kind = RequestKind::upgrade;
  EXPECT_FALSE(refusal_of(*policy, socket).value().remedy);
}

TEST(Grants, ForANewRepositoryLeaveEachRefToBeAskedAbout) {
  const ClientRequest push = git_request("/a.git/git-receive-pack");
  const Grant grant = refusal_of(*asking_policy(""), push).value().remedy->grant;
  const auto policy = asking_policy("")->with({&grant, 1});
  EXPECT_TRUE(allows(*policy, "https://h/a.git/info/refs?service=git-upload-pack"));
  EXPECT_EQ(fate_of(*policy, push, RefUpdate{"refs/heads/main"}), "asked");
  EXPECT_EQ(fate_of(*policy, push, RefUpdate{"refs/heads/a,b"}), "denied");
}

TEST(Grants, AreNotOfferedForMoreThanAQuestionShows) {
  const auto policy =
      asking_policy("allow = {hosts = 'h', mcp_tools = 't', mcp_arguments = {'/a' = 'b'}}");
  EXPECT_EQ(fate_of_call(*policy, R"("arguments":{"a":"c"})"), "asked");
  EXPECT_EQ(fate_of_call(*policy, R"("arguments":{})"), "denied");
  const ClientRequest request = request_to("https://h/", "POST");
  const std::vector<Act> batch(2, McpCall{"tools/call", "other"});
  EXPECT_EQ(fate_of(policy->judge_acts(Subject(request), policy->judge(Subject(request)), batch)),
            "denied");
}

TEST(Grants, DoNotLiftAnotherRuleThatTakesTheLineOfTheirs) {
  const auto before = asking_policy("ask = {hosts = 'h', methods = 'PUT'}");
  const Grant grant = refusal_of(*before, request_to("https://h/a", "PUT")).value().remedy->grant;
  const ClientRequest request = request_to("https://h/a/keys", "PUT");
  EXPECT_FALSE(refusal_of(
      *asking_policy("\n[[ask]]\nmethods = 'PUT'\nhosts = 'h'")->with({&grant, 1}), request));
  EXPECT_TRUE(refusal_of(
      *asking_policy("ask = {hosts = 'h', paths = '/a/keys'}")->with({&grant, 1}), request));
}

TEST(SseEndpoints, AStreamsRulesAddLimitsAndLiftNone) {
  const Policy policy = policy_of(R"(allow = [{hosts = "h", paths = "/sse", mcp_tools = ["a", "b"]},
                                              {hosts = "h", paths = "/mcp", mcp_tools = ["b", "c"]},
                                              {hosts = "h", paths = "/graphql", graphql = "query"}])");
  const auto is_allowed = [&](const char* url, const Act& act) {
    const ClientRequest request = request_to(url, "POST");
    SseEndpoints endpoints;
    const auto open = endpoints.add(*parse_url("https://h/sse"), request.url, "anonymous",
                                    [](const std::string&) {});
    Subject subject(request);
    subject.endpoint_of = endpoints.find(request.url, "anonymous");
    return !policy.judge_acts(subject, policy.judge(subject), {&act, 1});
  };
  EXPECT_FALSE(is_allowed("https://h/mcp", McpCall{"tools/call", "a"}));
  EXPECT_TRUE(is_allowed("https://h/mcp", McpCall{"tools/call", "b"}));
  EXPECT_FALSE(is_allowed("https://h/mcp", McpCall{"tools/call", "c"}));
  EXPECT_FALSE(is_allowed("https://h/graphql", GraphqlDocument{"mutation"}));
}

}  // namespace
}  // namespace exec_server::policy
