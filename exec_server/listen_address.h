#pragma once

#include <string>

#include "net/listener.h"

namespace exec_server {

// One value of --listen.
struct ListenAddress {
  enum class Kind : std::uint8_t { ws, wss, unix_socket, stdio };

  // Throws ConfigError.
  static ListenAddress parse(const std::string& url);

  bool is_tcp() const { return kind == Kind::ws || kind == Kind::wss; }
  std::string to_string() const;

  Kind kind = Kind::ws;
  TcpEndpoint endpoint;
  std::string path;
};

}  // namespace exec_server
