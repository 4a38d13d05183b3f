#include <exec_server/client.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/common/harness.h"
#include "tests/integration/client/error_of.h"
#include "tests/integration/client/flood.h"

namespace exec_server::test {
namespace {

using client::Client;
using Kind = client::ErrorKind;
using testing::HasSubstr;

client::Error connect_error(const client::ClientOptions& options) {
  return error_of([&] { return Client(options); });
}

// Takes the place of a callback, for a test that waits for the end of a call.
class Ending {
 public:
  void operator()(std::optional<client::Error> error) const {
    *kind_ = error ? error->kind_name() : "success";
    gate_.open();
  }
  void operator()(const client::Response&, std::optional<client::Error> error) const {
    (*this)(std::move(error));
  }

  std::string kind() const {
    gate_.wait();
    return *kind_;
  }

 private:
  std::shared_ptr<std::string> kind_ = std::make_shared<std::string>();
  Gate gate_;
};

class Library : public testing::Test {
 protected:
  // A stream whose origin has sent its head and waits for the test.
  std::pair<client::Stream, Exchange> open_stream() {
    auto opening = std::async(std::launch::async,
                              [this] { return client.stream({.url = origin.url("/stream")}); });
    Exchange exchange = origin.next();
    exchange.begin();
    return {opening.get(), std::move(exchange)};
  }

  void expect_still_works() {
    EXPECT_EQ(client.fetch({.url = origin.on("/ok", respond_with(200, "ok"))}).body, "ok");
  }

  Origin origin;
  Server server{{"--max-message-size", "1MiB"}};
  Client client{{.url = server.url()}};
};

TEST_F(Library, FetchesWithBinaryBodiesAndRepeatedHeaders) {
  const std::string body = noise(300 * KiB);
  const auto url = origin.on("/b", respond_with(418, body, {{"X-Two", "1"}, {"X-Two", "2"}}));
  const auto response = client.fetch({.url = origin.on("/a", redirect_to(url, 307)),
                                      .method = "PUT",
                                      .headers = {{"X-In", "\"quoted\""}},
                                      .body = body});
  EXPECT_EQ(response.status, 418);
  EXPECT_TRUE(response.body == body);
  EXPECT_EQ(response.url, url);
  EXPECT_EQ(response.header("X-TWO"), "1");
  EXPECT_THAT(response.headers, testing::Contains(client::Header{"x-two", "2"}));
  EXPECT_TRUE(origin.last_request().body == body);
  EXPECT_EQ(origin.last_request().header("x-in"), "\"quoted\"");
  EXPECT_TRUE(client.supports("window"));
  EXPECT_FALSE(client.supports("teleport"));
}

TEST_F(Library, ServesManyThreadsBesideAHungCall) {
  auto hung = client.fetch_async({.url = origin.url("/hung")});
  origin.on("/echo", [](Exchange& exchange) { exchange.respond(200, exchange.request().target); });
  std::vector<std::jthread> threads(4);
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      std::map<std::string, std::future<client::Response>> calls;
      for (std::size_t call = 0; call < 25; ++call) {
        const std::string target = "/echo?" + std::to_string(thread * 100 + call);
        calls[target] = client.fetch_async({.url = origin.url(target)});
      }
      for (auto& call : calls) {
        EXPECT_EQ(call.second.get().body, call.first);
      }
    });
  }
  threads.clear();
  origin.next().respond(204);
  EXPECT_EQ(hung.get().status, 204);
}

TEST_F(Library, ErrorsHaveAKindAndSayWhetherARetryIsSafe) {
  const Port closed;
  const auto refused = error_of([&] { client.fetch({.url = closed.url()}); });
  EXPECT_EQ(refused.kind(), Kind::connect);
  EXPECT_FALSE(refused.sent());
  EXPECT_EQ(error_of([&] { client.stream({.url = "ftp://x"}); }).kind(), Kind::invalid_request);
  EXPECT_EQ(error_of([&] { client.fetch({.url = origin.url(), .timeout = 20ms}); }).kind(),
            Kind::timeout);
  EXPECT_EQ(error_of([&] { client.fetch({.url = origin.url(), .idle_timeout = 20ms}); }).kind(),
            Kind::timeout);
}

TEST_F(Library, ATimeoutHoldsAlsoWhenTheServerIsStalled) {
  server.signal(SIGSTOP);
  const auto error = error_of([&] { client.fetch({.url = origin.url(), .timeout = 1ms}); });
  server.signal(SIGCONT);
  EXPECT_EQ(error.kind(), Kind::timeout);
  expect_still_works();
}

TEST_F(Library, AnOversizedUploadFailsAlone) {
  auto [stream, exchange] = open_stream();
  const auto error =
      error_of([&] { client.fetch({.url = origin.url(), .body = std::string(768 * KiB, 'x')}); });
  EXPECT_EQ(error.kind(), Kind::too_large);
  EXPECT_THAT(error.what(), HasSubstr("1MiB"));
  exchange.chunk("alive");
  EXPECT_EQ(stream.read(), "alive");
}

TEST_F(Library, AStreamIsLiveAndACutIsAnErrorAfterItsBytes) {
  auto [stream, exchange] = open_stream();
  EXPECT_EQ(stream.response().status, 200);
  exchange.chunk("one");
  EXPECT_EQ(stream.read(), "one");
  exchange.chunk("two");
  exchange.close();
  EXPECT_EQ(stream.read(), "two");
  EXPECT_EQ(error_of([&reader = stream] { reader.read(); }).kind(), Kind::truncated);
}

TEST_F(Library, AnyWindowDeliversTheWholeBody) {
  const std::string body = noise(300);
  const auto url = origin.on("/", respond_with(200, body));
  for (const std::size_t window : {0UL, 1UL, 7UL, 300UL, SIZE_MAX}) {
    auto stream = client.stream({.url = url, .window_bytes = window});
    std::string received;
    while (const auto piece = stream.read()) {
      EXPECT_LE(piece->size(), std::max(window, 1UL));
      received += *piece;
    }
    EXPECT_EQ(received, body) << window;
  }
}

TEST_F(Library, APausedStreamStallsItsOriginAndNothingElse) {
  const auto received = std::make_shared<std::atomic<std::size_t>>(0);
  const Ending ending;
  const auto call = client.stream_async(
      {.url = origin.url("/flood"), .window_bytes = MiB},
      {.on_data = [received](std::string_view bytes) { *received += bytes.size(); },
       .on_end = ending});
  call.pause();
  Exchange exchange = origin.next();
  const std::size_t taken = flood_until_stalled(exchange);
  EXPECT_LT(taken, kFloodSize);
  expect_still_works();
  EXPECT_LE(*received, MiB);
  call.resume();
  exchange.write(std::string(kFloodSize - taken, 'x'));
  EXPECT_EQ(ending.kind(), "success");
  EXPECT_EQ(*received, kFloodSize);
}

TEST_F(Library, CancellingClosesTheOriginsSocketInEveryPhase) {
  const Ending buffered;
  const Ending streamed;
  for (const auto& call : {client.fetch_async({.url = origin.url()}, buffered),
                           client.stream_async({.url = origin.url()}, {.on_end = streamed})}) {
    origin.wait_for_requests(2);
    call.cancel();
    call.cancel();
  }
  EXPECT_EQ(buffered.kind(), "cancelled");
  EXPECT_EQ(streamed.kind(), "cancelled");
  EXPECT_TRUE(origin.next().closes_within());
  EXPECT_TRUE(origin.next().closes_within());
  Exchange of_dropped_stream = open_stream().second;
  EXPECT_TRUE(of_dropped_stream.closes_within());
  expect_still_works();
}

TEST_F(Library, ALostConnectionFailsEveryOpenCallAndTheNextOneConnectsAgain) {
  auto [stream, exchange] = open_stream();
  const Ending waiting;
  client.fetch_async({.url = origin.url()}, waiting);
  origin.wait_for_requests(2);
  server.signal(SIGKILL);
  const auto lost = error_of([&reader = stream] { reader.read(); });
  EXPECT_EQ(lost.kind(), Kind::disconnected);
  EXPECT_THAT(lost.what(), HasSubstr(server.url()));
  EXPECT_EQ(waiting.kind(), "disconnected");

  server.wait();
  const auto down = error_of([&] { client.fetch({.url = origin.url()}); });
  EXPECT_EQ(down.kind(), Kind::unavailable);
  EXPECT_FALSE(down.sent());
  const Server restarted({"--listen", server.url()});
  expect_still_works();
}

TEST_F(Library, DestroyingTheClientEndsItsCallsAndLeavesHandlesHarmless) {
  auto [stream, exchange] = open_stream();
  const Ending ending;
  const auto call = client.fetch_async({.url = origin.url()}, ending);
  client = Client({.url = server.url()});
  EXPECT_EQ(ending.kind(), "cancelled");
  EXPECT_EQ(error_of([&reader = stream] { reader.read(); }).kind(), Kind::cancelled);
  EXPECT_TRUE(exchange.closes_within());
  call.cancel();
}

TEST_F(Library, ACallbackMayStartCallsButNotWaitForThem) {
  const auto url = origin.on("/", respond_with(200));
  const Ending inner;
  client.fetch_async({.url = url}, [this, url, inner](const auto&, const auto&) {
    EXPECT_THROW(client.fetch({.url = url}), std::logic_error);
    client.fetch_async({.url = url}, inner);
  });
  EXPECT_EQ(inner.kind(), "success");
}

TEST_F(Library, RefusesAMessageOverItsOwnLimit) {
  client = Client({.url = server.url(), .max_message_size = 64 * KiB});
  const auto url = origin.on("/", respond_with(200, noise(64 * KiB)));
  EXPECT_THAT(error_of([&] { client.fetch({.url = url}); }).what(), HasSubstr("limit of 64KiB"));
  expect_still_works();
}

TEST_F(Library, LeavesSignalHandlingAlone) {
  struct sigaction fatal {};
  struct sigaction before {};
  fatal.sa_handler = SIG_DFL;
  sigaction(SIGPIPE, &fatal, &before);
  client = Client({.url = server.url()});
  server.signal(SIGKILL);
  error_of([&] { client.fetch({.url = origin.url(), .body = noise(512 * KiB)}); });
  sigaction(SIGPIPE, &before, &fatal);
  EXPECT_EQ(fatal.sa_handler, SIG_DFL);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGINT), 0);
}

TEST_F(Library, TheExampleOfTheDocsRuns) {
  Process example({CLIENT_EXAMPLE, origin.url()},
                  {.environment = {{"EXEC_SERVER_URL", server.url()}}});
  origin.next().respond(200, "hello");
  EXPECT_EQ(example.output().read_to_end(), "200\nhello");
  EXPECT_EQ(example.wait(), 0);
}

TEST(LibraryConnect, VerifiesTheServerAndPresentsTheToken) {
  Authority authority;
  const Certificate certificate = authority.issue("DNS:localhost");
  const TempDir files;
  const std::string token_file = files.write("token", "\xEF\xBB\xBFsesame\r\n");
  const Server server({"--listen", "wss://127.0.0.1:0", "--tls-cert", certificate.cert_file,
                       "--tls-key", certificate.key_file, "--ws-auth", "capability-token",
                       "--ws-token-file", token_file});
  const std::string url = "wss://localhost:" + Endpoint(server.url()).port;
  const std::string ca_file = authority.ca_file();
  Origin origin;
  const std::string body = noise(MiB);
  EXPECT_TRUE(Client({.url = url, .token_file = token_file, .ca_file = ca_file})
                  .fetch({.url = origin.on("/", respond_with(200, body)), .body = body})
                  .body == body);
  EXPECT_THAT(connect_error({.url = url, .token = "wrong", .ca_file = ca_file}).what(),
              HasSubstr("401: invalid websocket bearer token"));
  EXPECT_THAT(connect_error({.url = url, .token = "sesame"}).what(), HasSubstr("certificate"));
  EXPECT_THAT(connect_error({.url = server.url(), .token = "sesame", .ca_file = ca_file}).what(),
              HasSubstr("mismatch"));
}

TEST(LibraryConnect, NamesWhatIsWrong) {
  const Port silent;
  const std::string url = "ws://" + silent.authority();
  EXPECT_THAT(connect_error({.url = url}).what(), HasSubstr("refused"));
  silent.listen();
  EXPECT_THAT(connect_error({.url = url, .connect_timeout = 20ms}).what(),
              HasSubstr("within 20ms"));
  for (const client::ClientOptions& options : std::vector<client::ClientOptions>{
           {.url = silent.url()},
           {.url = "ws://"},
           {.url = "unix://" + std::string(200, 'x')},
           {.url = url, .token = "a\r\nb"},
           {.url = url, .token_file = "/nonexistent"},
           {.url = url, .ca_file = "ca.pem"},
           {.url = "wss://" + silent.authority(), .ca_file = "/nonexistent"}}) {
    EXPECT_EQ(connect_error(options).kind(), Kind::configuration) << options.url;
  }
}

}  // namespace
}  // namespace exec_server::test
