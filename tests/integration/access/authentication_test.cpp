#include "tests/integration/access/admission.h"

namespace exec_server::test {
namespace {

// The SHA-256 of "abc", from FIPS 180.
const std::string kDigestOfAbc = "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD";

const Arguments kTokenFlags = {"--ws-auth", "capability-token", "--ws-token-sha256", kDigestOfAbc};

TEST(CapabilityToken, ComesFromTheFirstAuthorizationHeaderOnly) {
  const TempDir files;
  const Server server({"--ws-auth", "capability-token", "--ws-token-file",
                       files.write("token", "\xEF\xBB\xBF abc\r\n")});
  const std::vector<std::pair<Fields, std::string>> table = {
      {{{"Authorization", "Bearer abc"}}, "admitted"},
      {{{"authorization", "bEARER   abc "}}, "admitted"},
      {{{"authorization", "Bearer abc"}, {"authorization", "Bearer no"}}, "admitted"},
      {{{"authorization", "Bearer no"}, {"authorization", "Bearer abc"}},
       "invalid websocket bearer"},
      {{{"authorization", "Bearer ab"}}, "invalid websocket bearer token"},
      {{{"authorization", "Bearer ABC"}}, "invalid websocket bearer token"},
      {{{"authorization", "Bearer\tabc"}}, "invalid authorization header"},
      {{{"authorization", "Bearer "}}, "invalid authorization header"},
      {{{"authorization", "Bearer äbc"}}, "invalid authorization header"},
      {{{"authorization", "Basic abc"}}, "invalid authorization header"},
      {{}, "missing websocket bearer token"}};
  for (const auto& [headers, expected] : table) {
    EXPECT_THAT(admission(server.url(), {.headers = headers, .target = "/?token=abc"}),
                testing::AllOf(HasSubstr(expected), testing::ContainsRegex("^(admitted|401)")));
  }
}

TEST(CapabilityToken, ItsDigestAdmitsTheTokenButNotItself) {
  const Server server(kTokenFlags);
  EXPECT_EQ(admission(server.url(), bearer("abc")), "admitted");
  EXPECT_THAT(admission(server.url(), bearer(kDigestOfAbc)), HasSubstr("401"));
}

TEST(Authentication, GuardsEveryPathButReadiness) {
  const Server server(kTokenFlags);
  for (const auto& [method, path] : Fields{{"POST", "/rpc"},
                                           {"POST", "/acp"},
                                           {"GET", "/acp"},
                                           {"DELETE", "/acp"},
                                           {"GET", "/metrics"}}) {
    const HttpResponse answer = HttpClient(server.url()).request(method, path);
    EXPECT_EQ(answer.status, 401) << method << ' ' << path;
    EXPECT_EQ(answer.header("www-authenticate"), "Bearer");
  }
  EXPECT_THAT(admission(server.url(), {.target = "/acp"}), HasSubstr("401"));
  EXPECT_EQ(HttpClient(server.url()).get("/readyz").status, 200);

  HttpClient kept_alive(server.url());
  EXPECT_EQ(kept_alive.get("/metrics", bearer("abc").headers).status, 200);
  EXPECT_EQ(kept_alive.get("/metrics").status, 401);
}

TEST(SignedToken, NeedsOurSignatureAndAlgorithm) {
  const JwtIssuer issuer;
  const Server server(issuer.flags());
  const Json claims = {{"exp", unix_time(600)}};
  const std::string good = sign_jwt(claims, issuer.key(), {{"alg", "HS256"}});
  EXPECT_EQ(admission(server.url(), bearer(good)), "admitted");

  const auto unsigned_part = [](const std::string& token) {
    return token.substr(0, token.rfind('.') + 1);
  };
  const std::string other = sign_jwt({{"exp", unix_time(600)}, {"sub", "admin"}}, issuer.key());
  for (const std::string& token :
       {sign_jwt(claims, issuer.key() + "x"), sign_jwt(claims, issuer.key(), {{"alg", "HS512"}}),
        sign_jwt(claims, issuer.key(), {{"alg", "none"}}),
        unsigned_part(sign_jwt(claims, "", {{"alg", "none"}})),
        sign_jwt(claims, issuer.key(), {{"alg", "HS256"}, {"crit", {"x"}}}),
        sign_jwt(Json::array(), issuer.key()),
        unsigned_part(other) + good.substr(good.rfind('.') + 1), unsigned_part(good),
        good.substr(0, good.size() - 1), good + "=", std::string("junk"), std::string("..")}) {
    EXPECT_THAT(admission(server.url(), bearer(token)), HasSubstr("invalid websocket jwt"))
        << token;
  }
}

TEST(SignedToken, ClaimsAreChecked) {
  const JwtIssuer issuer;
  const Server server(issuer.flags(
      {"--ws-issuer", "us", "--ws-audience", "here", "--ws-max-clock-skew-seconds", "600"}));
  // Each row changes a good token, and null removes a claim.
  const std::vector<std::pair<Json, std::string>> table = {
      {{{"iat", unix_time(9999)}}, "admitted"},
      {{{"exp", unix_time(-300)}}, "admitted"},
      {{{"nbf", unix_time(300)}}, "admitted"},
      {{{"aud", {"there", "here"}}}, "admitted"},
      {{{"exp", unix_time(-900)}}, "expired websocket jwt"},
      {{{"nbf", unix_time(900)}}, "websocket jwt is not valid yet"},
      {{{"exp", nullptr}}, "invalid websocket jwt"},
      {{{"exp", "99999999999"}}, "invalid websocket jwt"},
      {{{"exp", 99999999999.5}, {"nbf", 1.5}}, "admitted"},
      {{{"exp", 1.5}}, "expired websocket jwt"},
      {{{"exp", 1e300}}, "admitted"},
      {{{"sub", 7}}, "invalid websocket jwt"},
      {{{"iss", nullptr}}, "websocket jwt issuer mismatch"},
      {{{"iss", "them"}, {"aud", "there"}}, "websocket jwt issuer mismatch"},
      {{{"aud", nullptr}}, "websocket jwt audience mismatch"},
      {{{"aud", {"there"}}}, "websocket jwt audience mismatch"}};
  for (const auto& [change, expected] : table) {
    Json claims = {{"exp", unix_time(600)}, {"iss", "us"}, {"aud", "here"}};
    claims.merge_patch(change);
    EXPECT_THAT(admission(server.url(), bearer(sign_jwt(claims, issuer.key()))),
                HasSubstr(expected))
        << change;
  }
}

TEST(SignedToken, TheDefaultSkewIsThirtySeconds) {
  const JwtIssuer issuer;
  const Server server(issuer.flags());
  const auto answer_to = [&](const Json& claims) {
    return admission(server.url(), bearer(sign_jwt(claims, issuer.key())));
  };
  // A slow machine only makes each of these more certain.
  EXPECT_EQ(answer_to({{"exp", unix_time(600)}, {"nbf", unix_time(29)}}), "admitted");
  EXPECT_THAT(answer_to({{"exp", unix_time(-32)}}), HasSubstr("expired"));
}

TEST(Identity, IsTheSubjectOrElseTheMode) {
  Origin origin;
  origin.on("/", respond_with(200));
  const auto audited_identity = [&](Arguments flags, const ConnectOptions& options) {
    const TempDir files;
    flags.insert(flags.end(), {"--audit-log", files.path("audit")});
    Server server(flags);
    RpcClient(server.url(), options).fetch(get(origin.url()));
    server.stop();
    return Json::parse(files.read("audit")).at("client");
  };
  const JwtIssuer issuer;
  const std::string awkward = "ci\"}\n{\"é";
  EXPECT_EQ(audited_identity(issuer.flags(), issuer.as(awkward)), awkward);
  EXPECT_EQ(
      audited_identity(issuer.flags(), bearer(sign_jwt({{"exp", unix_time(600)}}, issuer.key()))),
      "jwt");
  EXPECT_EQ(audited_identity(kTokenFlags, bearer("abc")), "token");
  EXPECT_EQ(audited_identity({}, bearer("ignored")), "anonymous");
}

TEST(Identity, OnlyTheSameOneResumesASession) {
  const JwtIssuer issuer;
  const Server server(issuer.flags());
  RpcClient owner(server.url(), issuer.as("alice"));
  const Json id = owner.session().at("sessionId");
  const auto resume_as = [&](const std::string& subject) {
    return RpcClient(server.url(), issuer.as(subject), Handshake::manual)
        .initialize({{"resumeSessionId", id}});
  };
  EXPECT_THAT(resume_as("bob").dump(), HasSubstr("unknown session"));
  owner.disconnect();
  wait_until("the owner to resume", [&] { return resume_as("alice").contains("result"); });
  EXPECT_THAT(resume_as("bob").dump(), HasSubstr("unknown session"));
}

TEST(Authentication, AMistakeInItsFlagsStopsStartUp) {
  const TempDir files;
  const std::string short_file = files.write("short", std::string(31, 'k'));
  const auto token_mode = [](Arguments more) {
    more.insert(more.end(), {"--ws-auth", "capability-token"});
    return more;
  };
  const JwtIssuer issuer;
  const std::vector<std::pair<Arguments, std::string>> table = {
      {token_mode({}), "`--ws-token-file` or `--ws-token-sha256` is required"},
      {token_mode({"--ws-token-file", short_file, "--ws-token-sha256", kDigestOfAbc}), "exclusive"},
      {token_mode({"--ws-token-sha256", "abc"}), "64-character hex"},
      {token_mode({"--ws-token-file", files.path("missing")}), "No such file"},
      {token_mode({"--ws-token-file", files.write("blank", " \n")}), "must not be empty"},
      {token_mode({"--ws-token-file", files.write("two", "a\nb")}), "one line"},
      {token_mode({"--ws-token-file", short_file, "--ws-issuer", "us"}),
       "require `--ws-auth signed"},
      {token_mode({"--ws-token-file", short_file, "--listen", "stdio"}), "not stdio"},
      {{"--ws-token-file", short_file}, "websocket auth flags require"},
      {{"--ws-auth", "signed-bearer-token"}, "`--ws-shared-secret-file` is required"},
      {{"--ws-auth", "signed-bearer-token", "--ws-shared-secret-file", short_file}, "32 bytes"},
      {issuer.flags({"--ws-token-file", short_file}), "require `--ws-auth capability-token`"}};
  for (const auto& [arguments, cause] : table) {
    EXPECT_TRUE(refuses_to_start(arguments, cause));
  }
}

// An unset shell variable gives such a value.
TEST(Authentication, AnEmptyValueDoesNotSwitchAGuardOff) {
  const JwtIssuer issuer;
  for (const char* flag : {"--policy", "--allow", "--audit-log", "--ws-issuer", "--ws-audience"}) {
    EXPECT_TRUE(refuses_to_start(issuer.flags({"--exit-on-stdin-close", flag, ""}), flag));
  }
}

}  // namespace
}  // namespace exec_server::test
