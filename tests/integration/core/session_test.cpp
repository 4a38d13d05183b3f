#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

using ::testing::IsSupersetOf;
using ::testing::MatchesRegex;

class Session : public ::testing::Test {
 protected:
  RpcClient connect() { return RpcClient(server.url(), {}, Handshake::manual); }

  // The server learns of a disconnect in its own time, and Codex retries likewise.
  static Json resume(RpcClient& client, const Json& session_id) {
    Json reply;
    wait_until("the session to be free", [&] {
      reply = client.initialize({{"resumeSessionId", session_id}});
      return !is_error(reply, -32010);
    });
    return reply;
  }

  Origin origin;
  Server server;
};

TEST_F(Session, InitializeDescribesOnlyWhatWeHave) {
  RpcClient client(server);
  const Json& session = client.session();
  EXPECT_THAT(session.at("sessionId").get<std::string>(),
              MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
  EXPECT_THAT(session.at("extensions").get<std::vector<std::string>>(),
              IsSupersetOf({"cancel", "decompress", "idleTimeout", "window"}));
  const Json& info = session.at("environmentInfo");
  EXPECT_TRUE(info.at("shell").at("name").is_string());
  EXPECT_TRUE(info.at("shell").at("path").is_string());
  for (const Json& capability : info.value("capabilities", Json::object())) {
    EXPECT_EQ(capability, false);
  }
  for (const Json& params : {Json(), Json::object()}) {
    EXPECT_EQ(client.call("environment/info", params).at("result"), info);
    EXPECT_EQ(client.call("environment/status", params).at("result"), Json({{"status", "ready"}}));
  }
  EXPECT_NE(RpcClient(server).session().at("sessionId"), session.at("sessionId"));
}

TEST_F(Session, MethodsWaitForBothStepsOfTheHandshake) {
  RpcClient client = connect();
  const auto expect_refusals = [&](const std::string& start) {
    EXPECT_TRUE(is_error(client.fetch(get(origin.url())).reply, -32600, start));
    EXPECT_TRUE(is_error(client.call("environment/info"), -32600, start));
    EXPECT_TRUE(is_error(client.call("environment/status"), -32600, start));
  };
  client.notify("initialized");
  expect_refusals("client must call initialize before using");
  EXPECT_TRUE(client.call("initialize", {{"clientName", ""}}).contains("result"));
  expect_refusals("client must send initialized before using");
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Session, HandshakeAndRequestCanBePipelined) {
  RpcClient client = connect();
  client.send("initialize", {{"clientName", "hasty"}, {"resumeSessionId", nullptr}});
  client.send_text(R"({"method":"initialized"})");
  EXPECT_TRUE(succeeded(client.fetch(get(origin.on("/", respond_with(200, "ok")))), "ok"));
}

TEST_F(Session, InitializeCanBeRetriedButNotRepeated) {
  RpcClient client = connect();
  EXPECT_TRUE(is_error(client.call("initialize"), -32602, "clientName"));
  EXPECT_TRUE(is_error(client.initialize({{"resumeSessionId", 7}}), -32602, "resumeSessionId"));
  EXPECT_TRUE(client.initialize().contains("result"));
  EXPECT_TRUE(is_error(client.initialize(), -32600, "only be sent once"));
}

TEST_F(Session, ResumesAfterADropWithItsStreamIdsFree) {
  RpcClient first(server);
  const Json id = first.session().at("sessionId");
  first.start(get(origin.url("/held")).stream());
  Exchange held = origin.next();

  RpcClient second = connect();
  EXPECT_TRUE(is_error(second.initialize({{"resumeSessionId", id}}), -32010, "already attached"));
  EXPECT_TRUE(first.call("environment/status").contains("result"));

  first.websocket().stream().reset();
  EXPECT_TRUE(held.closes_within());
  EXPECT_EQ(resume(second, id).at("result").at("sessionId"), id);
  EXPECT_TRUE(succeeded(second.fetch(get(origin.on("/", respond_with(200, "ok"))).stream()), "ok"));

  second.disconnect();
  RpcClient third = connect();
  EXPECT_EQ(resume(third, id).at("result").at("sessionId"), id);
}

TEST_F(Session, UnknownSessionCannotBeResumed) {
  RpcClient client = connect();
  for (const char* id : {"", "nonsense", "9c7c88d4-07a7-4289-87a5-6f0e84fdfbbf"}) {
    EXPECT_TRUE(is_error(client.initialize({{"resumeSessionId", id}}), -32600, "unknown session"));
  }
}

TEST_F(Session, FileAndProcessMethodsSendTheCallerToItsLocalEnvironment) {
  RpcClient client(server);
  EXPECT_TRUE(is_error(client.call("fs/getMetadata", {{"path", "file:///etc"}}), -32004));
  for (const char* method : {"fs/readFile", "fs/getMetadataBatch", "process/start"}) {
    EXPECT_TRUE(is_error(client.call(method), -32601, "local")) << method;
  }
  EXPECT_TRUE(is_error(client.call("no/such"), -32601, "no/such"));
  EXPECT_TRUE(is_error(client.call("initialized"), -32601));
}

TEST_F(Session, WhatNeedsNoAnswerGetsNoneAndDoesNoHarm) {
  RpcClient client(server);
  client.notify("no/such/notification");
  client.notify("initialized");
  client.notify("http/request", get(origin.url()).json);
  client.notify("http/request/cancel", {{"requestId", "never started"}});
  client.notify("http/request/credit", {{"requestId", "never started"}, {"bytes", 1}});
  client.notify("$/cancel_request", {{"requestId", 99}});
  client.notify("$/cancel_request", nullptr);
  client.send_text(R"({"id":5,"result":{}})");
  client.send_text(R"({"id":6,"error":{"code":1,"message":"unasked"}})");
  const int id = client.send("environment/status");
  EXPECT_EQ(client.receive().at("id"), id);
  EXPECT_TRUE(client.silent_for(glance));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Session, ReferenceDialectHasNoVersionMemberAndEchoesIdsWithTheirType) {
  RpcClient client(server);
  for (const std::string id : {"0", "-5", "9223372036854775807", "-9223372036854775808", R"("")",
                               R"("7")", R"("é\"\\\n")"}) {
    client.send_text(R"({"jsonrpc":7,"trace":{},"method":"environment/status","id":)" + id + "}");
    EXPECT_EQ(client.receive(), Json({{"id", Json::parse(id)}, {"result", {{"status", "ready"}}}}));
  }
}

TEST_F(Session, MalformedMessageGetsAnErrorWithIdMinusOneAndTheSessionGoesOn) {
  RpcClient client(server);
  for (const char* text :
       {"", "nope", "[]", "7", "{}", R"({"id":1})", R"({"id":1,"method":7})",
        R"({"id":1,"method":"environment/status"} x)", R"({"id":1,"method":"\ud800"})",
        R"({"id":null,"method":"environment/status"})",
        R"({"id":1.5,"method":"environment/status"})",
        R"({"id":true,"method":"environment/status"})",
        R"([{"id":1,"method":"environment/status"}])"}) {
    client.send_text(text);
    const Json reply = client.receive();
    EXPECT_TRUE(is_error(reply, -32600)) << text;
    EXPECT_EQ(reply.at("id"), -1) << text;
    EXPECT_FALSE(reply.contains("jsonrpc"));
  }
  EXPECT_TRUE(client.call("environment/status").contains("result"));
}

// A filter in front of us might read the other of the two values.
TEST_F(Session, RepeatedKeyIsRefused) {
  RpcClient client(server);
  const std::string url = origin.on("/", respond_with(200));
  client.send_text(R"({"id":9,"method":"http/request","params":{"method":"GET","url":")" + url +
                   R"(","url":")" + url + R"(?other"}})");
  EXPECT_TRUE(contains(client.receive().at("error").at("message").get<std::string>(), "url"));
  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Session, CallsThatShareAnIdAreBothAnswered) {
  RpcClient client(server);
  const Json call = get(origin.url()).as_call("twin");
  client.send_text(call.dump());
  client.send_text(call.dump());
  origin.wait_for_requests(2);
  for (const char* body : {"one", "two"}) {
    origin.next().respond(200, body);
    EXPECT_TRUE(succeeded(Fetched(client.reply("twin")), body));
  }
}

TEST_F(Session, VersionMemberInInitializeChoosesStandardJsonRpc) {
  RpcClient client = connect();
  client.send_text(R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientName":""}})");
  client.notify("initialized");
  client.start(get(origin.on("/", respond_with(200, "body"))).stream());
  for (const char* message : {"initialize", "the reply", "the delta", "the terminal frame"}) {
    EXPECT_EQ(client.receive().at("jsonrpc"), "2.0") << message;
  }

  for (const auto& [text, code] : {std::pair{"{", -32700}, std::pair{"{}", -32600}}) {
    client.send_text(text);
    const Json reply = client.reply(nullptr);
    EXPECT_TRUE(is_error(reply, code));
    EXPECT_EQ(reply.at("jsonrpc"), "2.0");
  }
  for (const Json& id : {Json(), Json(1.5)}) {
    client.send_text(Json({{"id", id}, {"method", "environment/status"}}).dump());
    EXPECT_TRUE(client.reply(id).contains("result"));
  }
}

}  // namespace
}  // namespace exec_server::test
