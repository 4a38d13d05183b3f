#include "http_runner/policy/rule_set.h"

#include "http_runner/policy/address_class.h"
#include "http_runner/policy/git_endpoint.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

class RangeKey {
 public:
  RangeKey(const IpAddress& address, unsigned prefix_length) : size_(address.is_v6 ? 17 : 5) {
    bytes_[0] = static_cast<char>(prefix_length);
    const IpAddress network = address.network(prefix_length);
    std::copy(network.bytes.begin(), network.bytes.end(), bytes_.begin() + 1);
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 17> bytes_{};
  std::size_t size_;
};

bool fits_scheme_and_port(const HostPattern& pattern, const Subject& subject, Effect effect) {
  using Scheme = HostPattern::Scheme;
  const Url& url = subject.request.url;
  const bool may_be_either = subject.is_tunnel() && effect == Effect::deny;
  if (!may_be_either && pattern.scheme == (url.is_https ? Scheme::http : Scheme::https)) {
    return false;
  }
  if (pattern.port) return url.port == *pattern.port;
  return pattern.has_any_port || effect == Effect::deny || url.port == url.default_port();
}

bool fits_method(const Rule& rule, const Subject& subject, Effect effect) {
  const auto is_listed = [&](std::string_view method) {
    return std::any_of(rule.methods.begin(), rule.methods.end(), [&](const std::string& listed) {
      return equals_ignoring_case(listed, method);
    });
  };
  const auto& others = subject.method_overrides;
  if (effect == Effect::deny) {
    // A GET's stream can list tools, and name the URL that takes the calls.
    return (rule.topic() == Topic::mcp && subject.request.method == "GET") ||
           is_listed(subject.request.method) ||
           std::any_of(others.begin(), others.end(), is_listed);
  }
  return is_listed(subject.request.method) && std::all_of(others.begin(), others.end(), is_listed);
}

bool fits_path(const Rule& rule, const Path& path, Effect effect) {
  return std::any_of(rule.paths.begin(), rule.paths.end(), [&](const Path& prefix) {
    if (prefix.is_root()) return true;
    return effect == Effect::deny ? path.may_be_under(prefix) : path.is_surely_under(prefix);
  });
}

void sort_matches(RuleSet::Matches& matches) {
  std::sort(matches.begin(), matches.end(),
            [](const auto& a, const auto& b) { return a.position < b.position; });
}

}  // namespace

bool share_a_site(const Rule& one, const Rule& other) {
  const auto port_of = [](const HostPattern& pattern) {
    return pattern.port.value_or(pattern.scheme == HostPattern::Scheme::http ? 80 : 443);
  };
  const auto may_be_shared = [&](const std::string& client) {
    return client.find('*') != std::string::npos || other.is_for(client);
  };
  if (!one.clients.empty() && std::ranges::none_of(one.clients, may_be_shared)) return false;
  return std::any_of(one.hosts.begin(), one.hosts.end(), [&](const HostPattern& a) {
    return std::any_of(other.hosts.begin(), other.hosts.end(), [&](const HostPattern& b) {
      return (a.has_any_port || b.has_any_port || port_of(a) == port_of(b)) &&
             a.shares_a_host_with(b);
    });
  });
}

void RuleSet::add(Rule added) {
  using Kind = HostPattern::Kind;
  const Rule& rule = rules_.emplace_back(std::move(added));
  for (std::size_t i = 0; i < rule.hosts.size(); ++i) {
    const HostPattern& pattern = rule.hosts[i];
    const Entry entry{rules_.size() - 1, i};
    if (pattern.kind == Kind::any) add_entry(any_host_, entry);
    if (pattern.kind == Kind::range) add_range(pattern.range, entry);
    if (pattern.kind == Kind::subdomains || pattern.kind == Kind::name_and_subdomains) {
      add_entry(parents_[pattern.name], entry);
      longest_parent_ = std::max(longest_parent_, pattern.name.size());
    }
    if (pattern.kind == Kind::name || pattern.kind == Kind::name_and_subdomains) {
      add_entry(names_[pattern.name], entry);
      // Whoever denies localhost means this machine, under any spelling.
      if (effect_ == Effect::deny && pattern.name == "localhost") {
        for (const std::string_view text : {"127.0.0.0/8", "::1"}) {
          if (const auto loopback = IpRange::parse(text)) add_range(*loopback, entry);
        }
      }
    }
  }
}

std::span<const std::string> RuleSet::parts_of(const Path& path) const {
  return effect_ == Effect::deny ? path.leading_words() : path.leading_segments();
}

void RuleSet::add_entry(Bucket& bucket, Entry entry) const {
  bucket.all.push_back(entry);
  const std::vector<Path>& paths = rules_[entry.rule].paths;
  if (paths.empty()) bucket.any_path.push_back(entry);
  for (const Path& path : paths) {
    std::string key;
    for (const std::string& part : parts_of(path)) {
      key.append("/").append(part);
    }
    (key.empty() ? bucket.any_path : bucket.by_path[key]).push_back(entry);
    bucket.deepest_path = std::max(bucket.deepest_path, parts_of(path).size());
  }
}

void RuleSet::add_range(const IpRange& range, Entry entry) {
  add_entry(ranges_[std::string(RangeKey(range.base, range.prefix_length).view())], entry);
  prefix_lengths_.insert(range.prefix_length);
}

RuleSet::Matches RuleSet::find(const Subject& subject) const {
  return collect_host(subject, &subject);
}

RuleSet::Matches RuleSet::find_by_host(const Subject& subject) const {
  return collect_host(subject, nullptr);
}

RuleSet::Matches RuleSet::find_by_address(const Subject& subject, const IpAddress& address) const {
  Matches matches;
  collect_ranges(address, &subject, matches);
  sort_matches(matches);
  return matches;
}

Mismatch RuleSet::compare(const Match& match, const Subject& subject) const {
  const Rule& rule = *match.rule;
  if (!fits_scheme_and_port(*match.pattern, subject, effect_)) {
    return Mismatch::scheme_or_port;
  }
  if (!rule.is_for(subject.client)) return Mismatch::client;
  const bool is_deny = effect_ == Effect::deny;
  // Any method and path could go through it.
  if (subject.is_tunnel()) return is_deny || rule.allows_tunnel ? Mismatch::none : Mismatch::tunnel;
  if (!rule.methods.empty() && !fits_method(rule, subject, effect_)) return Mismatch::method;
  if (!rule.paths.empty() && !fits_path(rule, subject.path(), effect_)) return Mismatch::path;
  if (rule.is_about_git && !(is_deny ? may_be_push(subject) : is_git_endpoint(subject)))
    return Mismatch::git;
  if (subject.is_upgrade() && !is_deny && !rule.allows_upgrade && !rule.allows_tunnel) {
    return Mismatch::upgrade;
  }
  return Mismatch::none;
}

void RuleSet::collect(const std::vector<Entry>& entries, const Subject* filter,
                      Matches& matches) const {
  for (const Entry& entry : entries) {
    const Rule& rule = rules_[entry.rule];
    const Match match{entry.rule, &rule, &rule.hosts[entry.pattern]};
    if (filter == nullptr || compare(match, *filter) == Mismatch::none) matches.push_back(match);
  }
}

void RuleSet::collect(const Bucket& bucket, const Subject* filter, Matches& matches) const {
  if (filter == nullptr || bucket.by_path.empty() || filter->is_tunnel() ||
      filter->path().is_ambiguous()) {
    return collect(bucket.all, filter, matches);
  }
  collect(bucket.any_path, filter, matches);
  const std::span<const std::string> parts = parts_of(filter->path());
  std::string key;
  for (std::size_t i = 0; i < std::min(parts.size(), bucket.deepest_path); ++i) {
    const auto found = bucket.by_path.find(key.append("/").append(parts[i]));
    if (found != bucket.by_path.end()) collect(found->second, filter, matches);
  }
}

void RuleSet::collect(const Index& index, std::string_view key, const Subject* filter,
                      Matches& matches) const {
  if (const auto found = index.find(key); found != index.end()) {
    collect(found->second, filter, matches);
  }
}

void RuleSet::collect_ranges(const IpAddress& address, const Subject* filter,
                             Matches& matches) const {
  if (ranges_.empty()) return;
  const auto collect_around = [&](const IpAddress& one) {
    for (const unsigned length : prefix_lengths_) {
      collect(ranges_, RangeKey(one, length).view(), filter, matches);
    }
  };
  if (effect_ == Effect::grant) return collect_around(address.unmapped());
  for (const IpAddress& destination : destinations(address)) {
    collect_around(destination);
  }
}

RuleSet::Matches RuleSet::collect_host(const Subject& subject, const Subject* filter) const {
  Matches matches;
  collect(any_host_, filter, matches);
  if (subject.address) {
    collect_ranges(*subject.address, filter, matches);
  } else {
    const std::string_view name = subject.name;
    collect(names_, name, filter, matches);
    // Starting near the end keeps a name of thousands of labels cheap.
    const std::size_t first = name.size() - std::min(name.size(), longest_parent_ + 1);
    for (std::size_t i = std::max<std::size_t>(first, 1); i < name.size(); ++i) {
      if (name[i] == '.') collect(parents_, name.substr(i + 1), filter, matches);
    }
  }
  sort_matches(matches);
  return matches;
}

}  // namespace exec_server::policy
