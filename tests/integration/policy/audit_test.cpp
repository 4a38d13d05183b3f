#include <filesystem>

#include "tests/integration/policy/scene.h"

namespace exec_server::test {
namespace {

using Audit = PolicyScene;

TEST_F(Audit, ALineHasEveryFieldAndNoQueryOrUserinfo) {
  start("allow.hosts = '{api}'\nallow.name = 'api'");
  fetch(post("http://user:password@" + api.authority() + "/?key=hidden", "12345"));
  Json line = audit_lines(1)[0];
  EXPECT_THAT(line["time"].get<std::string>(), testing::MatchesRegex("[0-9-]{10}T[0-9:.]{12}Z"));
  EXPECT_GT(line["duration_ms"].get<double>(), 0);
  line.erase("time");
  line.erase("duration_ms");
  EXPECT_EQ(line, Json({{"client", "anonymous"},
                        {"session", client->session()["sessionId"]},
                        {"method", "POST"},
                        {"url", api.url()},
                        {"from_redirect", false},
                        {"address", "127.0.0.1"},
                        {"decision", "allowed"},
                        {"rule", "api"},
                        {"secrets", Json::array()},
                        {"status", 200},
                        {"request_bytes", 5},
                        {"response_bytes", 3},
                        {"error_kind", nullptr}}));
}

TEST_F(Audit, EachHopHasALine) {
  start("allow.hosts = '{api}'");
  fetch(post(api.on("/go", redirect_to(other.url(), 307)), "12345"));
  const auto lines = audit_lines(2);
  expect_fields(lines[0], R"({"status": 307, "request_bytes": 5, "error_kind": null})");
  expect_fields(lines[1], R"({"from_redirect": true, "decision": "denied", "status": null,
                              "address": null, "request_bytes": 0, "error_kind": "denied"})");
}

TEST_F(Audit, HopsThatDoNotFinishHaveOneToo) {
  start("allow.hosts = '{api}'");
  fetch(get(api.on("/cut", send_raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc"))));
  client->start(get(api.url("/hung")));
  const Exchange hung = api.next();
  fetch(get(api.url("/slow")).with("timeoutMs", 20));
  client->disconnect();
  const auto lines = audit_lines(3);
  expect_fields(lines[0], R"({"error_kind": "truncated", "response_bytes": 3})");
  expect_fields(lines[1], R"({"error_kind": "timeout", "decision": "allowed"})");
  expect_fields(lines[2], R"({"error_kind": "cancelled"})");
}

TEST_F(Audit, AClientsTextStaysText) {
  start("");
  fetch(get("http://a\"b.test/\"}\n{\"forged\":1"));
  server->stop();
  const auto lines = audit_lines(1);
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_EQ(lines[0]["url"], "http://a\"b.test/%22%7D%7B%22forged%22:1");
}

TEST_F(Audit, SighupReopensTheFile) {
  start("allow.hosts = '{api}'");
  fetch(get(api.url()));
  audit_lines(1);
  std::filesystem::rename(files.path("audit"), files.path("audit.1"));
  server->signal(SIGHUP);
  wait_until("the new file", [&] { return std::filesystem::exists(files.path("audit")); });
  fetch(post(api.url(), ""));
  EXPECT_EQ(audit_lines(1)[0]["method"], "POST");
  EXPECT_EQ(Json::parse(files.read("audit.1"))["method"], "GET");
}

TEST_F(Audit, AFullDiskIsReportedAndStallsNothing) {
  Server full({"--audit-log", "/dev/full"});
  RpcClient rpc(full);
  EXPECT_EQ(rpc.fetch(get(api.url())).body, "api");
  full.wait_for_error_text("cannot write the audit log");
  EXPECT_EQ(rpc.fetch(get(api.url())).body, "api");
  rpc.disconnect();
  full.stop();
  EXPECT_THAT(full.errors(), HasSubstr("the audit log lost 2 lines"));
}

TEST_F(Audit, AFileThatCannotBeOpenedStopsStartUp) {
  EXPECT_TRUE(refuses_to_start({"--audit-log", files.path("missing/audit")},
                               "missing/audit: No such file"));
}

TEST_F(Audit, ADashIsNotTakenForAFileName) {
  const Finished finished = run_exec_server({"--audit-log", "-"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.errors, HasSubstr("write /dev/stdout"));
}

}  // namespace
}  // namespace exec_server::test
