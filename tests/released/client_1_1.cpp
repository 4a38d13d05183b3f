// A program that uses every name that release 1.1.0 added to client.h. It never changes.
// Its arguments are the server's program and a URL that echoes a body.

#include <exec_server/client.h>

#include <iostream>

namespace client = exec_server::client;
using namespace std::chrono_literals;

namespace {

void upload_in_both_ways(client::Client& http, const std::string& url) {
  const client::Request request{.url = url, .method = "PUT", .body = "a", .connect_timeout = 1min};
  client::Upload upload = http.upload(request, 2);
  std::cout << upload.write("b") << ' ';
  client::Stream stream = upload.finish();
  std::cout << stream.response().status_text << ' ';
  while (const std::optional<std::string> piece = stream.read()) {
    std::cout << *piece;
  }

  std::promise<void> writable;
  std::promise<void> ended;
  std::once_flag once;
  std::string echo;
  const client::Call call = http.upload_async(
      request, std::nullopt,
      {.on_data = [&](std::string_view bytes) { echo += bytes; },
       .on_end = [&](const std::optional<client::Error>&) { ended.set_value(); },
       .on_writable = [&] { std::call_once(once, [&] { writable.set_value(); }); }});
  writable.get_future().wait();
  call.write("c");
  call.end_upload();
  ended.get_future().wait();
  std::cout << ' ' << echo << '\n';
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const client::PrivateServer server({.program = argv[1]});
  client::Client http({.url = server.url()});
  upload_in_both_ways(http, argv[2]);

  const client::Error denial(client::Error(client::ErrorKind::denied, "no", false), "--allow a");
  std::cout << denial.allow_flag() << '\n';
}
