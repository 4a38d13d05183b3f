#include <exec_server/client.h>

#include <iostream>

// Fetches a URL through a private server, which is the installed one.
int main(int argc, char** argv) {
  if (argc != 2) return 2;
  exec_server::client::PrivateServer server;
  auto client = server.connect();
  try {
    client.fetch({.url = "not a URL"});
    return 1;
  } catch (const exec_server::client::Error&) {
    // Catching it shows that the type is the same on both sides of the library's boundary.
    std::cout << client.fetch({.url = argv[1]}).body;
  }
  return server.stop();
}
