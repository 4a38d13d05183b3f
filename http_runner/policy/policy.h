#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "http_runner/operator.h"
#include "http_runner/policy/body_rules.h"
#include "http_runner/policy/file/policy_file.h"
#include "http_runner/stage.h"

namespace exec_server::policy {

// How a person can lift a refusal.
struct Remedy {
  Grant grant;
  std::vector<Act> acts;     // that they need to see
  bool is_question = false;  // the request waits for their answer
};

struct Refusal {
  std::string_view rule;    // a label that lives as long as the policy; empty if no rule applied
  std::string reason;       // for the client: what stood in the way, and what would lift it
  bool is_enforced = true;  // false when it is only to be reported
  std::string allow_flag;   // that would lift it, if one would without overriding a rule's limits
  std::string cause;        // the reason without its advice, if it has any
  std::shared_ptr<const Remedy> remedy;
};

// What the rules say of a request before its address and its body are known.
struct Standing {
  const Rule* allowed_by = nullptr;  // the first, if any rule allows it
  bool allows_private = false;
  bool allows_loopback = false;
  std::vector<std::string_view> lifted;  // the ask rules that have yielded to a grant
  BodyRules body;
  std::optional<Refusal> refusal;
};

struct SecretChoice {
  std::vector<SecretUse> uses;
  const SecretHeader* refused = nullptr;  // the first that the client may not have
  std::vector<const Secret*> need_https;  // those that were held back only for that
};

// The ports that allow rules name, in order.
struct NamedPorts {
  std::vector<std::uint16_t> ports;
  // Those of localhost and loopback addresses, the schemes' own included.
  std::vector<std::uint16_t> loopback_ports;
  bool has_any_loopback_port = false;  // as in "localhost:*"
};

// What clients may fetch, and with which secrets. Its rules never change, and it does no I/O.
class Policy {
 public:
  explicit Policy(Definition definition) : definition_(std::move(definition)) {}

  // All that can be said before a name is resolved.
  Standing judge(const Subject& subject) const;
  // `standing` is what judge() said.
  std::optional<Refusal> judge_address(const Subject& subject, const Standing& standing,
                                       const IpAddress& address) const;
  // For the body of a request that `standing.body` covers.
  std::optional<Refusal> judge_acts(const Subject& subject, const Standing& standing,
                                    std::span<const Act> acts) const;
  SecretChoice choose_secrets(const Subject& subject) const;

  // For a door: whether to ask for a tunnel to the host and port of `url`, and where to listen.
  bool wants_tunnel(const Url& url, std::string_view client) const;
  NamedPorts named_ports(std::optional<std::string_view> client) const;  // none: for anybody

  // This policy with more rules. Throws ConfigError.
  std::shared_ptr<const Policy> with(std::span<const Grant> grants) const;

  const Definition& definition() const { return definition_; }
  // Null for a direct connection.
  const Proxy* proxy_for(const Url& url) const;
  bool is_proxied(const Url& url) const { return proxy_for(url) != nullptr; }

  // Lines for the operator about what is valid, but may not be what was meant.
  std::vector<std::string> notices() const;
  bool has_secrets() const { return !definition_.secrets.empty(); }
  bool has_secret_on_request() const;
  // Every form of every value that its secrets have had. Any thread may ask.
  std::vector<std::string> secret_texts() const;

 private:
  Standing judge_by_rules(const Subject& subject) const;
  BodyRules find_body_rules(const Subject& subject, const RuleSet::Matches& allows) const;
  void add_rules_of_streams(const Subject& subject, RuleSet::Matches& allows,
                            BodyRules& rules) const;

  Definition definition_;
};

// Blocks, and throws ConfigError. With no file and no hosts, the policy is open.
std::shared_ptr<const Policy> load(const PolicyOptions& options);

struct Reload {
  std::shared_ptr<const Policy> policy;
  std::vector<std::string> problems;  // one for each secret that has no value
};

// The same, but a secret that cannot be read does not hold the rules back.
Reload reload(const PolicyOptions& options, const Policy& previous);

}  // namespace exec_server::policy
