#pragma once

#include <string>

#include "tests/common/byte_stream.h"

namespace exec_server::test {

// The parts of `SCHEME://IP:PORT[/TARGET]` or `unix://PATH`.
struct Endpoint {
  explicit Endpoint(const std::string& url);

  std::string scheme;
  std::string authority = "localhost";
  std::string host;  // Without brackets; or the socket's path.
  std::string port;
  std::string target = "/";
};

// Connects to a loopback address or a Unix socket, and refuses all else. `wss` and `https` start
// TLS, verified against `ca_file`. Throws Closed if nothing listens there.
ByteStream dial(const std::string& url, const std::string& ca_file = {});

// A TCP socket bound to a free port. Until listen(), connections to it are refused, and no other
// test can take the port.
class Port {
 public:
  explicit Port(const std::string& address = "127.0.0.1", int number = 0);

  void listen(int backlog = 4096) const;
  // Throws TimedOut, or Closed after stop().
  ByteStream accept(Duration limit = patience) const;
  // Wakes a thread in accept().
  void stop() const;

  int number() const { return number_; }
  const std::string& authority() const { return authority_; }
  std::string url(const std::string& target = "/") const { return "http://" + authority_ + target; }

 private:
  UniqueFd fd_;
  int number_ = 0;
  std::string authority_;
};

}  // namespace exec_server::test
