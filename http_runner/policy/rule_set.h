#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "http_runner/policy/host_pattern.h"
#include "http_runner/policy/subject.h"

namespace exec_server::policy {

// The requests that a block of a policy is about. An empty list is "any".
struct Rule {
  bool is_for(std::string_view client) const {
    return clients.empty() || std::ranges::any_of(clients, [&](const std::string& pattern) {
             return fits_wildcards(pattern, client);
           });
  }
  std::optional<Topic> topic() const {
    if (!mcp_tools.empty() || !mcp_methods.empty()) return Topic::mcp;
    if (is_about_git) return Topic::git;
    return allows_only_queries ? std::optional(Topic::graphql) : std::nullopt;
  }

  std::string label;  // its name, or else where it stands
  std::vector<HostPattern> hosts;
  std::vector<std::string> methods;
  std::vector<Path> paths;
  std::vector<std::string> clients;
  // These are for what a request's body asks for.
  std::vector<std::string> mcp_tools;
  std::vector<std::string> mcp_methods;
  std::vector<std::pair<std::string, std::vector<std::string>>> mcp_arguments;
  std::vector<std::string> git_refs;
  bool is_about_git = false;  // even with no refs
  bool allows_git_delete = false;
  bool allows_only_queries = false;

  bool allows_private = false;
  bool allows_upgrade = false;
  bool allows_tunnel = false;

  std::string text;                // of an ask rule, which is the same rule for as long as this is
  bool is_granted = false;         // by a person
  std::vector<std::string> lifts;  // as in Grant
};

// Whether some client, host and port fit both. With no port or scheme, a pattern counts as https.
bool share_a_site(const Rule& one, const Rule& other);

// What is in doubt (a port not given, an ambiguous path) is left out by a rule that grants, and
// taken in by one that denies.
enum class Effect : std::uint8_t { grant, deny };

// The first part of a rule that a request does not fit.
enum class Mismatch : std::uint8_t {
  none,
  scheme_or_port,
  client,
  method,
  path,
  git,
  upgrade,
  tunnel
};

// Rules of one kind, indexed by host and path so that their number costs nothing.
class RuleSet {
 public:
  struct Match {
    std::size_t position;  // of the rule, in the order of adding
    const Rule* rule;
    const HostPattern* pattern;
  };
  using Matches = std::vector<Match>;  // in the order of adding

  explicit RuleSet(Effect effect) : effect_(effect) {}

  void add(Rule added);
  const std::vector<Rule>& rules() const { return rules_; }

  // The rules that fit the request.
  Matches find(const Subject& subject) const;
  // Those that would fit if its URL had `address`, and that name the address or a range around it.
  Matches find_by_address(const Subject& subject, const IpAddress& address) const;

  // For explanations: the rules that fit its host, whatever else they ask for.
  Matches find_by_host(const Subject& subject) const;
  Mismatch compare(const Match& match, const Subject& subject) const;

 private:
  struct Entry {
    std::size_t rule;
    std::size_t pattern;
  };
  struct KeyHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const {
      return std::hash<std::string_view>()(key);
    }
  };
  // The rules that share a host.
  struct Bucket {
    std::vector<Entry> all;
    std::vector<Entry> any_path;
    std::unordered_map<std::string, std::vector<Entry>> by_path;
    std::size_t deepest_path = 0;
  };
  using Index = std::unordered_map<std::string, Bucket, KeyHash, std::equal_to<>>;

  std::span<const std::string> parts_of(const Path& path) const;
  void add_entry(Bucket& bucket, Entry entry) const;
  void add_range(const IpRange& range, Entry entry);
  // With a `filter`, these keep only the rules that fit it.
  void collect(const std::vector<Entry>& entries, const Subject* filter, Matches& matches) const;
  void collect(const Bucket& bucket, const Subject* filter, Matches& matches) const;
  void collect(const Index& index, std::string_view key, const Subject* filter,
               Matches& matches) const;
  void collect_ranges(const IpAddress& address, const Subject* filter, Matches& matches) const;
  Matches collect_host(const Subject& subject, const Subject* filter) const;

  Effect effect_;
  std::vector<Rule> rules_;
  Bucket any_host_;
  Index names_;
  Index parents_;  // patterns for subdomains, by the name above them
  std::size_t longest_parent_ = 0;
  Index ranges_;
  std::set<unsigned> prefix_lengths_;
};

}  // namespace exec_server::policy
