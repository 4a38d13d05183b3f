#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ip_address.h"
#include "protocol/url.h"
#include "support/result.h"

namespace exec_server {

struct Proxy {
  // http, https or socks5h; with no scheme, http. The error never quotes the text.
  static Result<Proxy> parse(std::string_view text);

  std::string url;  // for libcurl, with any credentials
  Url endpoint;     // its host and port, without them
};

// Which upstream proxy a request goes through.
struct ProxySettings {
  // HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, in either case; upper case wins.
  // Throws ConfigError.
  static ProxySettings from_environment();
  // The names of those of the first three that are set.
  static std::vector<std::string> variables_in_use();

  // Adds the entries of a NO_PROXY list.
  void exempt(std::string_view list);
  // Null for a direct connection.
  const Proxy* choose(const Url& url) const;

  std::optional<Proxy> for_http;
  std::optional<Proxy> for_https;
  bool exempts_all = false;
  std::vector<std::string> exempt_domains;  // each with its subdomains
  std::vector<IpRange> exempt_ranges;
};

}  // namespace exec_server
