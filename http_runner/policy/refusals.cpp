#include "http_runner/policy/refusals.h"

#include <fmt/format.h>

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

std::string port_suffix(const Url& url) {
  return url.port == url.default_port() ? "" : fmt::format(":{}", url.port);
}

std::string hosts_line(std::string_view host, const Url& url, std::string_view scheme = "") {
  // A URL's host may hold a star, which in a pattern would allow far more.
  if (host.find('*') != std::string_view::npos) host = "HOST";
  return fmt::format("hosts = [{}]",
                     toml_string(fmt::format("{}{}{}", scheme, host, port_suffix(url))));
}

std::string summary(const Subject& subject) {
  return fmt::format("{} {}", printable(subject.request.method, 40),
                     printable(subject.request.url.without_query(), 300));
}

// The part of the request's path that `rule` allows already, or else all of it, which spells out
// whatever is ambiguous in it.
std::string prefix_to_suggest(const Subject& subject, const Rule& rule) {
  std::string_view path = subject.request.url.path;
  for (const Path& prefix : rule.paths) {
    if (!prefix.is_root() && !subject.path().is_surely_under(prefix)) continue;
    std::size_t end = 0;
    for (std::size_t i = 0; i < prefix.segments().size(); ++i) {
      end = std::min(path.find('/', end + 1), path.size());
    }
    // A final slash is not a segment, so an empty segment needs one after it.
    path = path.substr(0, end == 0 || path[end - 1] == '/' ? end + 1 : end);
    break;
  }
  return replace_all(path, "*", "%2A");
}

// The keys of an [[allow]] for this request. Each key that `nearest` restricts stays restricted,
// to the request's own value, so the advice opens little and tells a client nothing of others.
std::string allow_keys(const Subject& subject, std::string_view host, const Rule* nearest) {
  const Request& request = subject.request;
  if (nearest == nullptr) return hosts_line(host, request.url);
  const bool has_scheme =
      std::any_of(nearest->hosts.begin(), nearest->hosts.end(),
                  [](const HostPattern& one) { return one.scheme != HostPattern::Scheme::either; });
  std::string keys =
      hosts_line(host, request.url, has_scheme ? fmt::format("{}://", request.url.scheme()) : "");
  if (!nearest->methods.empty()) {
    constexpr std::size_t kMostMethods = 4;
    std::set<std::string> methods{toml_string(to_upper(request.method))};
    for (const std::string_view method : subject.method_overrides) {
      if (methods.size() < kMostMethods) methods.insert(toml_string(to_upper(method)));
    }
    keys += fmt::format(" and methods = [{}]", fmt::join(methods, ", "));
  }
  if (!nearest->paths.empty()) {
    keys += fmt::format(" and paths = [{}]", toml_string(prefix_to_suggest(subject, *nearest)));
  }
  if (!nearest->clients.empty()) {
    keys += fmt::format(" and clients = [{}]", toml_string(subject.client));
  }
  return keys;
}

std::string allow_keys(const Subject& subject, const Rule* nearest) {
  return allow_keys(subject, without_trailing_dots(subject.request.url.host), nearest);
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

std::string describe_mismatch(Mismatch mismatch, const Subject& subject) {
  if (mismatch == Mismatch::scheme_or_port) return "this scheme and port";
  if (mismatch == Mismatch::client) {
    return fmt::format("the client `{}`", printable(subject.client));
  }
  if (mismatch == Mismatch::method) {
    return subject.method_overrides.empty() ? "this method"
                                            : "this method with its override header";
  }
  return subject.path().is_ambiguous() ? "a path that an origin could read in two ways"
                                       : "this path";
}

std::string describe_unenforced(const Refusal& refusal) {
  return "would deny, but report mode lets it through; the refusal would read: " + refusal.reason;
}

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
  return {"",
          fmt::format("{} is denied by the policy: {}. To allow it, add [[allow]] with {}{}",
                      summary(subject), cause, allow_keys(subject, nearest),
                      nearest != nullptr && nearest->allows_private ? " and private = true" : "")};
}

Refusal private_address(const Subject& subject, const Verdict& verdict) {
  // The address stays out of it: a client has no need to map the private network.
  const Rule* rule = verdict.allowed_by;
  std::string advice;
  if (rule != nullptr && rule->label == kFlagRuleLabel) {
    advice = fmt::format("--allow ADDRESS{} with that address, or to a policy file ",
                         port_suffix(subject.request.url));
  } else if (rule != nullptr) {
    advice = fmt::format("private = true to rule `{}`, or ", rule->label);
  }
  return {"builtin:private-address",
          fmt::format("{} is denied by the policy: the host has a loopback, private or other "
                      "special address. To allow it, add {}[[allow]] with {} and private = true",
                      summary(subject), advice, allow_keys(subject, rule))};
}

Refusal metadata_address(const Subject& subject, const Verdict& verdict, const IpAddress& address) {
  const HostPattern pattern{.kind = HostPattern::Kind::range,
                            .range = {address.unmapped(), address.unmapped().bit_count()}};
  return {"builtin:metadata-address",
          fmt::format("{} is denied: {} is a link-local or cloud metadata address. To allow it, a "
                      "policy needs [[allow]] with {}",
                      summary(subject), address.to_string(),
                      allow_keys(subject, pattern.to_string(), verdict.allowed_by))};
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
  const Url& url = subject.request.url;
  return {
      "builtin:value-env-var",
      fmt::format("http/request header {} cannot use executor environment variable {}: "
                  "valueEnvVar needs a secret declared for this request and header. To declare "
                  "it, add to the --policy file:\n[[secret]]\nenv = {}\n{}\nheader = {}\n"
                  "on_request = true",
                  printable(header.name), printable(header.secret), toml_string(header.secret),
                  hosts_line(without_trailing_dots(url.host), url, url.is_https ? "" : "http://"),
                  toml_string(header.name))};
}

}  // namespace exec_server::policy
