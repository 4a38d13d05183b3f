// Reaching the origin: names, connections and their reuse.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

class OriginConnection : public ::testing::Test, protected Scene {
 protected:
  std::string named(const std::string& host) const { return origin.url_as(host, "/ok"); }

  const std::string ok = origin.on("/ok", respond_with(200, "ok"));
};

TEST_F(OriginConnection, IsKeptAlive) {
  for (const Params& params : {get(ok), post(ok, "text"), get(ok).stream(), get(ok)}) {
    EXPECT_TRUE(succeeded(client.fetch(params), "ok"));
  }
  EXPECT_EQ(origin.connections(), 1U);
}

TEST_F(OriginConnection, ThatTheOriginClosedWhileIdleIsNotUsed) {
  const int id = client.start(get(origin.url("/then-close")));
  Exchange exchange = origin.next();
  exchange.write("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(client.result(id).status, 204);
  exchange.close();
  EXPECT_TRUE(succeeded(client.fetch(post(ok, "text")), "ok"));
}

TEST_F(OriginConnection, ThatDiesUnansweredNeverMakesAPostGoOutTwice) {
  const std::string url = origin.on("/charge", send_raw(""));
  for (const char* method : {"POST", "PATCH", "CHARGE"}) {
    EXPECT_TRUE(succeeded(client.fetch(get(ok)), "ok"));
    const std::size_t before = origin.requests().size();
    const Fetched fetched = client.fetch(Params(method, url).body("once"));
    EXPECT_TRUE(failed_as(fetched, "truncated")) << method;
    EXPECT_EQ(fetched.sent, true);
    EXPECT_EQ(origin.requests().size(), before + 1) << method;
  }
}

TEST_F(OriginConnection, ThatDiesUnansweredIsReplacedForAGet) {
  EXPECT_TRUE(succeeded(client.fetch(get(ok)), "ok"));
  const int id = client.start(get(origin.url("/again")));
  origin.next().close();
  origin.next().respond(200, "second time");
  EXPECT_TRUE(succeeded(client.result(id), "second time"));
}

TEST_F(OriginConnection, RefusalNamesTheAddressAndIsSafeToRetry) {
  const Port closed;
  const Fetched fetched = client.fetch(post(closed.url(), "text").stream());
  EXPECT_TRUE(failed_as(fetched, "connect"));
  EXPECT_EQ(fetched.sent, false);
  EXPECT_TRUE(contains(fetched.error, closed.authority()));
  EXPECT_TRUE(succeeded(client.fetch(get(ok).stream()), "ok")) << "the stream id is free again";
}

TEST_F(OriginConnection, ErrorsHoldNoQueryUserinfoOrHeaderValue) {
  const Port closed;
  origin.on("/cut", send_raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"));
  origin.on("/loop", redirect_to("/loop?key=hush"));
  origin.on("/scheme", redirect_to("ftp://user:hush@" + closed.authority() + "/?key=hush"));
  const std::string here = origin.authority();
  for (const std::string& place :
       {closed.authority(), std::string("missing.test"), std::string("bad host"), here + "/cut",
        here + "/loop", here + "/scheme", here + "/hung"}) {
    Params params = get("http://hush:hush@" + place + "?key=hush#hush").header("X-Key", "hush");
    params.with("timeoutMs", place.ends_with("/hung") ? Json(20) : Json());
    for (const Fetched& fetched : {client.fetch(params), client.fetch(params.stream())}) {
      EXPECT_FALSE(fetched.ok()) << place;
      EXPECT_FALSE(contains(fetched.error + fetched.reply.value("error", Json()).dump(), "hush"));
    }
  }
  EXPECT_FALSE(contains(server.errors(), "hush"));
}

TEST_F(OriginConnection, NamesAreResolvedInTheirAsciiForm) {
  server.dns().map("xn--bcher-kva.test");
  EXPECT_TRUE(succeeded(client.fetch(get(named("BÜCHER.test"))), "ok"));
  EXPECT_EQ(origin.last_request().header("host"),
            "xn--bcher-kva.test:" + std::to_string(origin.port()));
  EXPECT_TRUE(succeeded(client.fetch(get(named("localhost"))), "ok"));
}

TEST_F(OriginConnection, UnknownNameIsADnsFailure) {
  const Fetched fetched = client.fetch(post(named("missing.test"), "text"));
  EXPECT_TRUE(failed_as(fetched, "dns"));
  EXPECT_EQ(fetched.sent, false);
  EXPECT_TRUE(contains(fetched.error, "missing.test"));
}

// The second socket gets the number of the first, which libcurl 7.88 closes without telling us.
TEST_F(OriginConnection, NextAddressIsTriedWhenOneRefuses) {
  const Port closed("127.0.0.2", origin.port());
  const Port also_closed("127.0.0.3", origin.port());
  server.dns().map("three.test", {"127.0.0.2", "127.0.0.3", "127.0.0.1"});
  EXPECT_TRUE(succeeded(client.fetch(post(named("three.test"), "text")), "ok"));
}

TEST_F(OriginConnection, StalledResolverDelaysNothingElse) {
  server.dns().stall("slow.test");
  server.dns().map("quick.test");
  const int patient = client.start(get(named("slow.test")));
  server.dns().wait_for_lookup("slow.test");

  const Fetched hasty = client.fetch(get(named("slow.test")).with("timeoutMs", 20));
  EXPECT_TRUE(failed_as(hasty, "timeout"));
  EXPECT_EQ(hasty.sent, false);
  EXPECT_TRUE(succeeded(client.fetch(get(named("quick.test"))), "ok"));

  server.dns().map("slow.test");
  EXPECT_TRUE(succeeded(client.result(patient), "ok"));
}

TEST_F(OriginConnection, StalledResolverDoesNotHoldUpExit) {
  server.dns().stall("slow.test");
  client.start(get(named("slow.test")));
  server.dns().wait_for_lookup("slow.test");
  client.disconnect();
  EXPECT_EQ(server.stop(), 0);
}

TEST_F(OriginConnection, TheOtherFamilyIsTriedWhileTheFirstIsSilent) {
  // The kernel ignores a connection attempt while the backlog is full.
  const Port deaf;
  deaf.listen(0);
  const ByteStream filler = dial(deaf.url());
  std::optional<Origin> v6;
  try {
    v6.emplace(OriginOptions{.address = "::1", .port = deaf.number()});
  } catch (const std::runtime_error& error) {
    GTEST_SKIP() << error.what();
  }
  v6->on("/", respond_with(200, "six"));
  server.dns().map("both.test", {"127.0.0.1", "::1"});
  EXPECT_TRUE(succeeded(client.fetch(post(v6->url_as("both.test", "/"), "text")), "six"));
}

TEST_F(OriginConnection, WorksOverIpv6) {
  std::optional<Origin> v6;
  try {
    v6.emplace(OriginOptions{.address = "::1"});
  } catch (const std::runtime_error& error) {
    GTEST_SKIP() << error.what();
  }
  EXPECT_TRUE(succeeded(client.fetch(get(v6->on("/", respond_with(200, "six")))), "six"));
  EXPECT_EQ(v6->last_request().header("host"), v6->authority());
}

}  // namespace
}  // namespace exec_server::test
