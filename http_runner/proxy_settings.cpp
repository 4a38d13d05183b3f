#include "http_runner/proxy_settings.h"

#include <fmt/core.h>

#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::uint16_t kSocksPort = 1080;

// The spelling of `name` that is set; empty if neither is.
std::string spelling_in_use(const std::string& name) {
  for (const std::string& spelling : {name, to_lower(name)}) {
    if (!trim(environment_variable(spelling)).empty()) return spelling;
  }
  return "";
}

std::optional<Proxy> proxy_from_variable(const std::string& name) {
  std::string variable = spelling_in_use(name);
  if (variable.empty()) variable = spelling_in_use("ALL_PROXY");
  if (variable.empty()) return std::nullopt;
  auto proxy = Proxy::parse(environment_variable(variable));
  if (!proxy) throw ConfigError(fmt::format("{}: {}", variable, proxy.error().message));
  return std::move(*proxy);
}

bool is_within_domain(std::string_view host, std::string_view domain) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return host.ends_with(domain) &&
         (host.size() == domain.size() || host[host.size() - domain.size() - 1] == '.');
}

}  // namespace

Result<Proxy> Proxy::parse(std::string_view text) {
  text = trim(text);
  std::string scheme = "http";
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    scheme = to_lower(text.substr(0, end));
    text.remove_prefix(end + 3);
  }
  // With plain socks5, libcurl would look the origin up itself, outside our resolver's limits.
  if (scheme == "socks5") scheme = "socks5h";
  const bool is_socks = scheme == "socks5h";
  if (!is_socks && scheme != "http" && scheme != "https") {
    return Error{"a proxy's scheme must be http, https or socks5"};
  }
  auto url = parse_url(fmt::format("{}://{}", is_socks ? "http" : scheme, text));
  if (!url) return Error{"the proxy's URL is invalid: " + url.error().message};
  if (is_socks && url->port == 80 && !text.ends_with(":80") && !text.ends_with(":80/")) {
    url->port = kSocksPort;
  }
  std::string userinfo;
  if (!url->username.empty() || !url->password.empty()) {
    userinfo =
        fmt::format("{}:{}@", std::exchange(url->username, ""), std::exchange(url->password, ""));
  }
  return Proxy{fmt::format("{}://{}{}:{}", scheme, userinfo, url->host, url->port), *url};
}

ProxySettings ProxySettings::from_environment() {
  ProxySettings settings;
  settings.for_http = proxy_from_variable("HTTP_PROXY");
  settings.for_https = proxy_from_variable("HTTPS_PROXY");
  settings.exempt(environment_variable(spelling_in_use("NO_PROXY")));
  return settings;
}

std::vector<std::string> ProxySettings::variables_in_use() {
  std::vector<std::string> names;
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}) {
    if (std::string spelling = spelling_in_use(name); !spelling.empty()) {
      names.push_back(std::move(spelling));
    }
  }
  return names;
}

void ProxySettings::exempt(std::string_view list) {
  for (const std::string_view item : split_list(list)) {
    for (std::string_view entry : split_list(item, ' ')) {
      if (entry == "*") {
        exempts_all = true;
      } else if (const auto range = IpRange::parse(entry)) {
        exempt_ranges.push_back(*range);
      } else {
        entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
        if (entry.ends_with('.')) entry.remove_suffix(1);
        if (!entry.empty()) exempt_domains.push_back(to_lower(entry));
      }
    }
  }
}

const Proxy* ProxySettings::choose(const Url& url) const {
  const std::optional<Proxy>& proxy = url.is_https ? for_https : for_http;
  if (!proxy || exempts_all) return nullptr;
  if (const auto address = IpAddress::parse(url.host)) {
    for (const IpRange& range : exempt_ranges) {
      if (range.contains(*address)) return nullptr;
    }
    return &*proxy;
  }
  for (const std::string& domain : exempt_domains) {
    if (is_within_domain(url.host, domain)) return nullptr;
  }
  return &*proxy;
}

}  // namespace exec_server
