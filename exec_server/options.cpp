#include "exec_server/options.h"

#include <fmt/core.h>

#include <algorithm>

namespace exec_server {
namespace {

void check_listen_address(const ListenAddress& address, const ServerOptions& options) {
  const bool has_auth = options.auth.mode != AuthMode::none;
  if (address.kind == ListenAddress::Kind::stdio) {
    if (has_auth) throw ConfigError("WebSocket auth requires a WebSocket listener, not stdio");
    if (options.listen.size() > 1) throw ConfigError("`--listen stdio` must be the only listener");
  }
  if (address.is_tcp() && !address.endpoint.address.is_loopback() && !has_auth &&
      !options.allows_unauthenticated) {
    throw ConfigError(
        fmt::format("{} is not a loopback address, so it needs authentication (--ws-auth) or "
                    "--allow-unauthenticated",
                    address.to_string()));
  }
}

}  // namespace

std::vector<ListenAddress> listen_addresses(const ServerOptions& options) {
  std::vector<ListenAddress> addresses;
  for (const std::string& url : options.listen) {
    addresses.push_back(ListenAddress::parse(url));
    check_listen_address(addresses.back(), options);
  }
  const auto has = [&](ListenAddress::Kind kind) {
    return std::ranges::count(addresses, kind, &ListenAddress::kind) > 0;
  };
  if (options.socket_mode && !has(ListenAddress::Kind::unix_socket)) {
    throw ConfigError("--socket-mode needs a unix:// listener");
  }
  // A client's word then opens files, so nobody but the parent may be a client.
  if (!options.recording.cassette_folder.empty() &&
      (!options.exits_on_stdin_close || addresses.size() != 1 || options.socket_mode ||
       !has(ListenAddress::Kind::unix_socket))) {
    throw ConfigError("cassettes are only for the private server of `exec-server run`");
  }
  const bool has_tls = has(ListenAddress::Kind::wss);
  if (has_tls && (options.tls_certificate.empty() || options.tls_key.empty())) {
    throw ConfigError("a wss:// listener needs --tls-cert and --tls-key");
  }
  if (!has_tls && (!options.tls_certificate.empty() || !options.tls_key.empty())) {
    throw ConfigError("--tls-cert and --tls-key need a wss:// listener");
  }
  if (addresses.empty()) addresses.push_back(ListenAddress::parse("ws://127.0.0.1:0"));
  return addresses;
}

}  // namespace exec_server
