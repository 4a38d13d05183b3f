#include <exec_server/client.h>

#include <iostream>

int main(int argc, char** argv) {
  exec_server::client::Client client;  // connects to $EXEC_SERVER_URL
  const auto response = client.fetch({.url = argc > 1 ? argv[1] : "https://example.com/"});
  std::cout << response.status << '\n' << response.body;
}
