#include "door/proxy_route.h"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include "door/tool_messages.h"
#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

Error bad_target(const std::string& message) {
  return {ErrorKind::invalid_request, message, false};
}

Result<Url, Error> parse_target(const std::string& text) {
  auto url = parse_url(text);
  if (!url) return bad_target("the URL is invalid: " + url.error().message);
  url->keep_path_as_written(text);
  return std::move(*url);
}

std::string_view without_final_dot(std::string_view host) {
  return host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0));
}

}  // namespace

std::optional<Url> parse_authority(std::string_view text) {
  if (text.find_first_of("@/\\?#") != std::string_view::npos) return std::nullopt;
  auto url = parse_url("https://" + std::string(text));
  return url ? std::optional(std::move(*url)) : std::nullopt;
}

Result<Url, Error> ProxyRoute::locate(IncomingRequest& request) const {
  if (!admits(request.headers)) {
    return Error(std::string(kUnauthenticated),
                 "the proxy needs the name and password from its --proxy-auth-file, as in "
                 "http://NAME:PASSWORD@HOST:PORT",
                 false, std::nullopt);
  }
  if (request.method == "CONNECT") {
    auto url = request.origin.empty() ? parse_authority(request.target) : std::nullopt;
    if (!url) return bad_target("the target of a CONNECT must be HOST:PORT");
    return std::move(*url);
  }
  // A web page can reach this port, but not with a target in absolute form.
  if (request.origin.empty()) {
    return bad_target(
        "this is a proxy: put its URL in HTTPS_PROXY and HTTP_PROXY, and give the tool the "
        "origin's");
  }
  const std::string scheme = to_lower(request.origin.substr(0, request.origin.find(':')));
  const bool is_websocket = scheme == "ws" || scheme == "wss";
  return parse_target((is_websocket ? "http" + request.origin.substr(2) : request.origin) +
                      request.target);
}

bool ProxyRoute::admits(const Headers& headers) const {
  constexpr std::string_view kScheme = "basic ";
  if (credentials_.empty()) return true;
  const std::string_view value = header_value(headers, "proxy-authorization");
  Buffer given;
  return to_lower(value).starts_with(kScheme) &&
         !decode_base64(trim(value.substr(kScheme.size())), given) &&
         given.size() == credentials_.size() &&
         CRYPTO_memcmp(given.data(), credentials_.data(), given.size()) == 0;
}

Result<Url, Error> OriginRoute::locate(IncomingRequest& request) const {
  if (authority_ != nullptr && (request.method == "CONNECT" || !request.origin.empty()))
    return ProxyRoute(*authority_).locate(request);
  if (request.method == "CONNECT" || !request.target.starts_with('/')) {
    return bad_target("the request's target must be a path");
  }
  std::string host = origin_.host;
  if (const std::string* header = find_header(request.headers, "host");
      header != nullptr && *header != host) {
    const auto named = parse_authority(*header);
    if (!named) return bad_target("the Host header is not HOST or HOST:PORT");
    if (!is_host_fixed_) {
      host = named->host;
    } else if (without_final_dot(named->host) != without_final_dot(host)) {
      return Error(
          ErrorKind::denied,
          fmt::format("the Host header names {}, but the CONNECT was for {}", named->host, host),
          false);
    }
  }
  if (host.empty()) return bad_target("the request names no host");
  return parse_target(
      fmt::format("{}://{}:{}{}", origin_.scheme(), host, origin_.port, request.target));
}

}  // namespace exec_server::client
