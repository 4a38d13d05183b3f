#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace exec_server::bench {

// A blocking TLS connection through an HTTP proxy's CONNECT. Every failure throws.
class ProxyTunnel {
 public:
  ProxyTunnel(SSL_CTX* context, std::uint16_t proxy_port, const std::string& authority);

  void send(std::string_view bytes);
  // Waits for at least one byte. The view lasts until the next call.
  std::string_view receive();

 private:
  UniqueFd socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::vector<char> buffer_;
};

}  // namespace exec_server::bench
