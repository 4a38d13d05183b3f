#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "net/event_loop.h"
#include "protocol/ip_address.h"
#include "support/file.h"

namespace exec_server {

struct TcpEndpoint {
  // "127.0.0.1:80", "[::1]:0" or "localhost:80".
  static std::optional<TcpEndpoint> parse(std::string_view text);

  std::string to_string() const;

  IpAddress address;
  std::uint16_t port = 0;
};

// A non-blocking socket that listens there. Throws ConfigError.
UniqueFd listen_on(const TcpEndpoint& endpoint);
// Our own end of a TCP socket: for an accepted one, what the peer dialled.
TcpEndpoint local_endpoint(int socket);

// Whether a Host header names this machine. A page that reaches us by DNS rebinding does not.
bool is_loopback_host(std::string_view host_header);

// A listening socket. The constructors throw ConfigError.
class Listener {
 public:
  // `is_last_resort`: the process is out of descriptors, and this one was borrowed from a reserve
  // so that the client can be told. Keeping it open stops all accepting.
  using OnAccept = std::function<void(UniqueFd socket, bool is_last_resort)>;

  Listener(EventLoop& loop, UniqueFd listening, OnAccept on_accept);
  Listener(EventLoop& loop, const TcpEndpoint& endpoint, OnAccept on_accept)
      : Listener(loop, listen_on(endpoint), std::move(on_accept)) {}
  // Replaces a socket file that nobody listens on, and removes its own when destroyed.
  Listener(EventLoop& loop, const std::string& path, mode_t mode, OnAccept on_accept);
  ~Listener();

  // Refuses new connections. Those that wait are accepted first, or the kernel would reset them.
  void close();

  std::uint16_t port() const { return port_; }  // the one really bound

 private:
  class Acceptor;

  std::uint16_t port_ = 0;
  std::string path_;
  ino_t inode_ = 0;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace exec_server
