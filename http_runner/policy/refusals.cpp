#include "http_runner/policy/refusals.h"

#include <fmt/core.h>

#include "http_runner/policy/address_class.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

// A client's text as a TOML string, since the operator may paste it into the file.
std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : printable(text, 300)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string hosts_line(std::string_view host, const Url& url, std::string_view scheme = "") {
  const std::string port = url.port == url.default_port() ? "" : fmt::format(":{}", url.port);
  // A URL's host may hold a star, which in a pattern would allow far more.
  if (host.find('*') != std::string_view::npos) host = "HOST";
  return fmt::format("hosts = [{}]", toml_string(fmt::format("{}{}{}", scheme, host, port)));
}

std::string hosts_line(const Subject& subject, std::string_view scheme = "") {
  const Url& url = subject.request.url;
  return hosts_line(without_trailing_dots(url.host), url, scheme);
}

std::string summary(const Subject& subject) {
  return fmt::format("{} {}", printable(subject.request.method, 40),
                     printable(subject.request.url.without_query(), 300));
}

std::string describe_mismatch(Mismatch mismatch, const Subject& subject) {
  if (mismatch == Mismatch::scheme_or_port) return "this scheme and port";
  if (mismatch == Mismatch::client) {
    return fmt::format("the client `{}`", printable(subject.request.client));
  }
  if (mismatch == Mismatch::method) {
    return subject.method_overrides.empty() ? "this method"
                                            : "this method with its override header";
  }
  return subject.path().is_ambiguous() ? "a path that an origin could read in two ways"
                                       : "this path";
}

// Keeps the advice from opening a whole host that the operator has restricted.
std::string narrowing_line(Mismatch mismatch, const Subject& subject) {
  const Request& request = subject.request;
  if (mismatch == Mismatch::client) {
    return fmt::format(" and clients = [{}]", toml_string(request.client));
  }
  if (mismatch == Mismatch::method && subject.method_overrides.empty()) {
    return fmt::format(" and methods = [{}]", toml_string(request.method));
  }
  if (mismatch == Mismatch::path && !subject.path().is_ambiguous()) {
    return fmt::format(" and paths = [{}]", toml_string(request.url.path));
  }
  return "";
}

// The header goes out as written, so unlike a URL it is not normalised first.
bool names_same_site(std::string_view host_header, const Url& url) {
  std::string_view host = trim(host_header);
  const std::string port = fmt::format(":{}", url.port);
  if (host.ends_with(port)) {
    host.remove_suffix(port.size());
  } else if (url.port != url.default_port()) {
    return false;
  }
  return equals_ignoring_case(without_trailing_dots(host), without_trailing_dots(url.host));
}

}  // namespace

Refusal denied_by_rule(const Subject& subject, const Rule& rule) {
  return {rule.label,
          fmt::format("{} is denied by the policy's rule `{}`", summary(subject), rule.label)};
}

Refusal not_allowed(const Subject& subject, const RuleSet& allow) {
  const Rule* nearest = nullptr;
  Mismatch furthest = Mismatch::none;
  for (const RuleSet::Match& match : allow.find_by_host(subject)) {
    if (const Mismatch mismatch = allow.compare(match, subject); mismatch > furthest) {
      furthest = mismatch;
      nearest = match.rule;
    }
  }
  const std::string cause = nearest == nullptr
                                ? "no rule allows this host"
                                : fmt::format("rule `{}` allows this host, but not {}",
                                              nearest->label, describe_mismatch(furthest, subject));
  return {"", fmt::format("{} is denied by the policy: {}. To allow it, add [[allow]] with {}{}",
                          summary(subject), cause, hosts_line(subject),
                          narrowing_line(furthest, subject))};
}

Refusal private_address(const Subject& subject, const Verdict& verdict) {
  // The address stays out of it: a client has no need to map the private network.
  const std::string rule = verdict.allowed_by != nullptr
                               ? fmt::format(" to rule `{}`, or", verdict.allowed_by->label)
                               : "";
  return {"builtin:private-address",
          fmt::format("{} is denied by the policy: the host has a loopback, private or other "
                      "special address. To allow it, add private = true{} in an [[allow]] with {}",
                      summary(subject), rule, hosts_line(subject))};
}

Refusal metadata_address(const Subject& subject, const IpAddress& address) {
  const HostPattern pattern{.kind = HostPattern::Kind::range,
                            .range = {address.unmapped(), address.unmapped().bit_count()}};
  return {"builtin:metadata-address",
          fmt::format("{} is denied: {} is a link-local or cloud metadata address. To allow it, a "
                      "policy needs [[allow]] with {}",
                      summary(subject), address.to_string(),
                      hosts_line(pattern.to_string(), subject.request.url))};
}

Refusal false_localhost(const Subject& subject) {
  return {"builtin:localhost",
          summary(subject) + " is denied by the policy: a localhost name must resolve to loopback"};
}

std::optional<Refusal> refuse_evasion(const Request& request) {
  // TRACK is IIS's name for TRACE.
  for (const std::string_view method : {"CONNECT", "TRACE", "TRACK"}) {
    if (!equals_ignoring_case(request.method, method)) continue;
    return Refusal{"builtin:method", fmt::format("{} is always denied under a policy", method)};
  }
  for (const Header& header : request.headers) {
    const std::string_view name = header.name;
    if (name == "upgrade") {
      return Refusal{"builtin:upgrade", "an Upgrade header is always denied under a policy"};
    }
    if (name == "host" && !names_same_site(header.value, request.url)) {
      return Refusal{"builtin:host-header",
                     "a Host header that differs from the URL is always denied under a policy"};
    }
  }
  return std::nullopt;
}

Refusal unavailable_secret(const Subject& subject, const SecretHeader& header) {
  return {"builtin:value-env-var",
          fmt::format("http/request header {} cannot use executor environment variable {}: "
                      "valueEnvVar needs a secret declared for this request and header. To declare "
                      "it, add to the --policy file:\n[[secret]]\nenv = {}\n{}\nheader = {}\n"
                      "on_request = true",
                      printable(header.name), printable(header.secret), toml_string(header.secret),
                      hosts_line(subject, subject.request.url.is_https ? "" : "http://"),
                      toml_string(header.name))};
}

}  // namespace exec_server::policy
