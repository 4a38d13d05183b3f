// Normalising is idempotent, a pattern made of a URL's host matches that URL, and what a rule
// would grant, the same rule would deny. The input is two lines: a URL, and a pattern or reference.
#include <cstdint>
#include <cstdlib>

#include "http_runner/policy/rule_set.h"

namespace {

using namespace exec_server;
using namespace exec_server::policy;

void check_canonical(Url url) {
  const std::string text = url.to_string();
  for (const char c : text) {
    if (static_cast<unsigned char>(c) <= ' ' || static_cast<unsigned char>(c) >= 0x7F) std::abort();
  }
  url.username.clear();
  url.password.clear();
  const auto again = parse_url(text);
  if (!again || *again != url) std::abort();
}

bool matches(const Rule& rule, Effect effect, const Url& url) {
  RuleSet rules(effect);
  rules.add(rule);
  const Request request{.method = "GET", .url = url};
  return !rules.find(Subject(request)).empty();
}

void check_rule(const Rule& rule, const Url& url) {
  if (matches(rule, Effect::grant, url) && !matches(rule, Effect::deny, url)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view first = input.substr(0, input.find('\n'));
  const std::string_view second = input.substr(std::min(first.size() + 1, size));

  const auto pattern = HostPattern::parse(second);
  if (pattern) {
    const auto again = HostPattern::parse(pattern->to_string());
    if (!again || again->to_string() != pattern->to_string()) std::abort();
  }

  const auto url = parse_url(first);
  if (!url) return 0;
  check_canonical(*url);
  if (const auto resolved = parse_url(second, &*url)) check_canonical(*resolved);

  if (pattern) check_rule({.hosts = {*pattern}}, *url);
  if (const auto prefix = Path::parse_prefix(second)) {
    check_rule({.hosts = {HostPattern{.has_any_port = true}}, .paths = {*prefix}}, *url);
  }
  // "1.2.3.4.." is a name to a URL but an address to a pattern, and a star is no wildcard in a URL.
  if (url->host.ends_with("..") || url->host.find('*') != std::string::npos) return 0;
  const auto own = HostPattern::parse(url->origin());
  if (own && !matches({.hosts = {*own}}, Effect::grant, *url)) std::abort();
  return 0;
}
