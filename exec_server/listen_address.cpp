#include "exec_server/listen_address.h"

#include <fmt/core.h>

#include "support/text.h"

namespace exec_server {

ListenAddress ListenAddress::parse(const std::string& url) {
  if (url == "stdio" || url == "stdio://") return {Kind::stdio};
  const std::size_t separator = url.find("://");
  const std::string scheme = separator == std::string::npos ? "" : url.substr(0, separator);
  const std::string rest = scheme.empty() ? "" : url.substr(separator + 3);
  if (scheme == "unix" && !rest.empty()) return {.kind = Kind::unix_socket, .path = rest};
  if (scheme != "ws" && scheme != "wss") {
    throw ConfigError(fmt::format(
        "unsupported --listen URL `{}`; expected `ws://IP:PORT`, `wss://IP:PORT`, `unix://PATH` "
        "or `stdio`",
        printable(url)));
  }
  const auto endpoint = TcpEndpoint::parse(rest);
  if (!endpoint) {
    throw ConfigError(fmt::format("invalid websocket --listen URL `{}`; expected `{}://IP:PORT`",
                                  printable(url), scheme));
  }
  return {scheme == "ws" ? Kind::ws : Kind::wss, *endpoint};
}

std::string ListenAddress::to_string() const {
  if (is_tcp()) return (kind == Kind::ws ? "ws://" : "wss://") + endpoint.to_string();
  return kind == Kind::stdio ? "stdio" : "unix://" + path;
}

}  // namespace exec_server
