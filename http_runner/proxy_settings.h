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
  // http, https or a kind of SOCKS; with no scheme, http. The error never quotes the text.
  static Result<Proxy> parse(std::string_view text);

  std::string url;  // for libcurl, with any credentials
  Url endpoint;     // its host and port, without them
};

// Which upstream proxy a request goes through.
struct ProxySettings {
  // An entry of NO_PROXY. With neither a domain nor a range, it is for every host.
  struct Exemption {
    std::string domain;  // with its subdomains
    std::optional<IpRange> range;
    std::optional<std::uint16_t> port;
  };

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
  std::vector<Exemption> exemptions;
};

}  // namespace exec_server
