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

// Empty if it is none that we know. With plain socks4 or socks5, libcurl would look the origin up
// itself, outside our resolver's limits.
std::string_view scheme_for_libcurl(std::string_view scheme) {
  if (scheme == "socks" || scheme == "socks5" || scheme == "socks5h") return "socks5h";
  if (scheme == "socks4" || scheme == "socks4a") return "socks4a";
  return scheme == "http" || scheme == "https" ? scheme : "";
}

// People write LAB\user and p#ss as they are, so all before the last @ is credentials.
std::string take_credentials(std::string_view& text) {
  const std::size_t end = text.rfind('@');
  if (end == std::string_view::npos) return "";
  const std::string_view both = text.substr(0, end);
  text.remove_prefix(end + 1);
  if (both.empty() || both == ":") return "";
  const std::size_t colon = std::min(both.find(':'), both.size());
  const auto escape = [](std::string_view part) {
    return percent_encode(percent_decode(part), "-._~");
  };
  return fmt::format("{}:{}@", escape(both.substr(0, colon)),
                     escape(both.substr(std::min(colon + 1, both.size()))));
}

// An IPv6 address has a port only if it is in brackets.
std::optional<std::uint16_t> take_exempt_port(std::string_view& entry) {
  const std::size_t colon = entry.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  if (entry.find(':') != colon && entry[colon - 1] != ']') return std::nullopt;
  const auto port = parse_unsigned(entry.substr(colon + 1));
  if (!port || *port > UINT16_MAX) return std::nullopt;
  entry = entry.substr(0, colon);
  return static_cast<std::uint16_t>(*port);
}

}  // namespace

Result<Proxy> Proxy::parse(std::string_view text) {
  text = trim(text);
  std::string scheme = "http";
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    scheme = std::string(scheme_for_libcurl(to_lower(text.substr(0, end))));
    text.remove_prefix(end + 3);
  }
  if (scheme.empty()) return Error{"a proxy's scheme must be http, https, socks5 or socks4a"};
  const bool is_socks = scheme.starts_with("socks");
  const std::string credentials = take_credentials(text);
  auto url = parse_url(fmt::format("{}://{}", is_socks ? "http" : scheme, text));
  if (!url) return Error{"the proxy's URL is invalid: " + url.error().message};
  if (is_socks && url->port == 80 && !text.ends_with(":80") && !text.ends_with(":80/")) {
    url->port = kSocksPort;
  }
  return Proxy{fmt::format("{}://{}{}:{}", scheme, credentials, url->host, url->port), *url};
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
      const auto port = take_exempt_port(entry);
      if (const auto range = IpRange::parse(entry); range || entry == "*") {
        exemptions.push_back({.range = range, .port = port});
        continue;
      }
      entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
      if (entry.ends_with('.')) entry.remove_suffix(1);
      if (!entry.empty()) exemptions.push_back({.domain = to_lower(entry), .port = port});
    }
  }
}

const Proxy* ProxySettings::choose(const Url& url) const {
  const std::optional<Proxy>& proxy = url.is_https ? for_https : for_http;
  if (!proxy) return nullptr;
  const auto address = IpAddress::parse(url.host);
  const auto covers = [&](const Exemption& exemption) {
    if (exemption.port && exemption.port != url.port) return false;
    if (exemption.range) return address && exemption.range->contains(*address);
    return exemption.domain.empty() || (!address && is_within_domain(url.host, exemption.domain));
  };
  return std::any_of(exemptions.begin(), exemptions.end(), covers) ? nullptr : &*proxy;
}

}  // namespace exec_server
