// A program written against client.h of release 1.0.0, using every name in it. It never changes.
// Its arguments are the server's program and a URL that answers "hello".

#include <exec_server/client.h>

#include <iostream>

namespace client = exec_server::client;
using namespace std::chrono_literals;

namespace {

using Kind = client::ErrorKind;
static_assert(static_cast<int>(Kind::shutdown) == 15 && static_cast<int>(Kind::disconnected) == 19);

void fetch_in_every_way(client::Client& http, const std::string& url) {
  const client::Request request{.url = url,
                                .method = "POST",
                                .headers = {{.name = "a", .value = "b", .secret = ""}},
                                .body = "text",
                                .timeout = 1min,
                                .idle_timeout = 1min,
                                .follow_redirects = false,
                                .decompress = false,
                                .window_bytes = 4096};
  const client::Response response = http.fetch(request);
  std::cout << response.status << ' ' << response.body << ' ' << (response.url == url) << ' '
            << response.header("Content-Length").value_or("") << ' ' << response.headers.empty()
            << '\n'
            << http.fetch_async({url}).get().body << '\n';

  client::Stream stream = http.stream(request);
  std::cout << stream.response().status << ' ';
  while (const std::optional<std::string> piece = stream.read()) {
    std::cout << *piece;
  }
  stream.cancel();

  std::promise<std::string> whole;
  const client::FetchCallback on_done = [&](const client::Response& result,
                                            const std::optional<client::Error>& error) {
    whole.set_value(error ? error->what() : result.body);
  };
  http.fetch_async(request, on_done);
  std::cout << '\n' << whole.get_future().get() << '\n';

  std::promise<void> ended;
  const client::Call call = http.stream_async(
      request, client::StreamCallbacks{
                   .on_response = [](const client::Response& head) { std::cout << head.status; },
                   .on_data = [](std::string_view bytes) { std::cout << bytes; },
                   .on_end = [&](const std::optional<client::Error>&) { ended.set_value(); }});
  call.pause();
  call.resume();
  ended.get_future().get();
  call.cancel();
  std::cout << '\n';
}

void list_kinds() {
  for (const Kind kind : {Kind::unknown,
                          Kind::timeout,
                          Kind::dns,
                          Kind::connect,
                          Kind::tls,
                          Kind::proxy,
                          Kind::protocol,
                          Kind::truncated,
                          Kind::decode,
                          Kind::too_many_redirects,
                          Kind::too_large,
                          Kind::overloaded,
                          Kind::cancelled,
                          Kind::denied,
                          Kind::replay_miss,
                          Kind::shutdown,
                          Kind::invalid_request,
                          Kind::configuration,
                          Kind::unavailable,
                          Kind::disconnected}) {
    std::cout << client::Error(kind, "").kind_name() << ' ';
  }
  std::cout << (client::Error("denied", "", false, 1s).retry_after() == 1s) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  client::PrivateServer server(
      client::PrivateServerOptions{.program = argv[1], .arguments = {"--log-level", "off"}});
  {
    client::Client http(client::ClientOptions{.url = server.url(),
                                              .token = "",
                                              .token_file = "",
                                              .ca_file = "",
                                              .connect_timeout = 1min,
                                              .max_message_size = 1 << 20});
    fetch_in_every_way(http, argv[2]);
    try {
      server.connect().fetch({.url = "no URL"});
    } catch (const client::Error& error) {
      std::cout << (error.kind() == Kind::invalid_request) << error.sent() << '\n';
    }
    for (const char* extension : {"cancel", "decompress", "idleTimeout", "window"}) {
      std::cout << http.supports(extension);
    }
  }
  std::cout << '\n';
  list_kinds();
  return server.stop();
}
