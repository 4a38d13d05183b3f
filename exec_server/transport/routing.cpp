#include "exec_server/transport/routing.h"

#include <fmt/core.h>

#include "net/listener.h"
#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

// As a browser would send it.
std::string canonical_origin(const std::string& text) {
  const auto url = parse_url(text);
  if (url && url->path == "/" && !url->query && url->host.find('*') == std::string::npos) {
    return url->origin();
  }
  // Such as a browser extension's.
  if (!url && !url.error().other_scheme.empty() && text.find("://") != std::string::npos) {
    return to_lower(text.ends_with('/') ? text.substr(0, text.size() - 1) : text);
  }
  throw ConfigError(fmt::format(
      "--allow-origin `{}` is not one origin, such as https://app.example:8443", printable(text)));
}

// Empty for a path that does not exist.
std::string_view methods_at(std::string_view path) {
  if (path == "/") return "GET";
  if (path == "/rpc") return "POST";
  if (path == "/acp") return "GET,POST,DELETE";
  if (path == "/readyz" || path == "/metrics") return "GET,HEAD";
  return "";
}

Entrance entrance_of(const IncomingRequest& request) {
  const std::string_view path = request.path();
  if (path == "/") return Entrance::websocket;
  if (path == "/rpc") return Entrance::rpc;
  if (path == "/readyz") return Entrance::ready;
  if (path == "/metrics") return Entrance::metrics;
  if (request.method == "POST") return Entrance::acp_post;
  if (request.method == "DELETE") return Entrance::acp_delete;
  return request.lists("upgrade", "websocket") ? Entrance::websocket : Entrance::acp_get;
}

std::optional<Rejection> check_upgrade(const IncomingRequest& request) {
  constexpr std::size_t kKeySize = 24;
  if (!request.asks_for_websocket()) {
    return Rejection{400, "this path takes a WebSocket upgrade; plain HTTP goes to /rpc or /acp"};
  }
  if (header_value(request.headers, "sec-websocket-key").size() != kKeySize) {
    return Rejection{400, "`Sec-WebSocket-Key` is missing or malformed"};
  }
  if (!request.lists("sec-websocket-version", "13")) {
    return Rejection{
        400, "`Sec-WebSocket-Version` must be 13", {}, {{"sec-websocket-version", "13"}}};
  }
  return std::nullopt;
}

}  // namespace

Router::Router(const Authenticator& authenticator, const std::vector<std::string>& allowed_origins)
    : authenticator_(authenticator) {
  for (const std::string& origin : allowed_origins) {
    allowed_origins_.push_back(canonical_origin(origin));
  }
}

bool Router::allows_origin(const IncomingRequest& request) const {
  return std::all_of(request.headers.begin(), request.headers.end(), [&](const Header& header) {
    return header.name != "origin" || is_listed(allowed_origins_, to_lower(header.value));
  });
}

Headers Router::cors_headers(const IncomingRequest& request) const {
  const std::string* origin = find_header(request.headers, "origin");
  if (origin == nullptr || !allows_origin(request)) return {};
  return {{"access-control-allow-origin", *origin},
          {"access-control-allow-credentials", "true"},  // the official ACP client sends cookies
          {"access-control-expose-headers", "Acp-Connection-Id, Acp-Session-Id"},
          {"vary", "Origin"}};
}

Result<Admission, Rejection> Router::admit(const IncomingRequest& request,
                                           bool is_loopback_tcp) const {
  if (!allows_origin(request)) {
    return Rejection{403,
                     "requests from web pages are refused unless --allow-origin names the page"};
  }
  const std::string* host = find_header(request.headers, "host");
  if (is_loopback_tcp && !authenticator_.is_enabled() && host != nullptr &&
      !is_loopback_host(*host)) {
    return Rejection{403, "without authentication, the Host header must name a loopback address"};
  }
  const std::string methods(methods_at(request.path()));
  if (methods.empty()) return Rejection{404, "no such path"};
  if (request.method == "OPTIONS" && find_header(request.headers, "origin") != nullptr) {
    return Admission{.entrance = Entrance::preflight,
                     .headers = {{"access-control-allow-methods", methods},
                                 {"access-control-allow-headers",
                                  "Accept, Authorization, Content-Type, Acp-Connection-Id, "
                                  "Acp-Session-Id, Acp-Protocol-Version"},
                                 {"access-control-max-age", "600"}}};
  }
  if (!is_listed(split_list(methods), request.method)) {
    return Rejection{405, "the method must be one of " + methods, {}, {{"allow", methods}}};
  }

  const Entrance entrance = entrance_of(request);
  if (entrance == Entrance::ready) return Admission{entrance};
  if (entrance == Entrance::websocket) {
    if (auto refusal = check_upgrade(request)) return std::move(*refusal);
  }
  auto bearer = authenticator_.authenticate(request.headers);
  if (!bearer) {
    return Rejection{401, bearer.error().message, {}, {{"www-authenticate", "Bearer"}}};
  }
  if (request.method == "POST" && media_type(request.headers) != "application/json") {
    return Rejection{415, "Content-Type must be application/json"};
  }
  return Admission{entrance, std::move(bearer->identity), {}, bearer->closes_at};
}

}  // namespace exec_server
