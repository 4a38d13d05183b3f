#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "http_runner/policy/policy_file.h"
#include "http_runner/stage.h"

namespace exec_server::policy {

// Of the rules that the flag of this name makes.
constexpr std::string_view kFlagRuleLabel = "--allow";

struct Refusal {
  std::string_view rule;    // a label that lives as long as the policy; empty if no rule applied
  std::string reason;       // for the client: what stood in the way, and what would lift it
  bool is_enforced = true;  // false when it is only to be reported
};

struct Verdict {
  const Rule* allowed_by = nullptr;  // the first, if any rule allows it
  bool allows_private = false;
  bool allows_loopback = false;
  std::optional<Refusal> refusal;
};

struct SecretChoice {
  std::vector<SecretUse> uses;
  const SecretHeader* refused = nullptr;  // the first that the client may not have
  std::vector<const Secret*> need_https;  // those that were held back only for that
};

// What clients may fetch, and with which secrets. It never changes and does no I/O.
class Policy {
 public:
  explicit Policy(Definition definition);

  // All that can be said before a name is resolved.
  Verdict judge(const Subject& subject) const;
  // `verdict` is what judge() said.
  std::optional<Refusal> judge_address(const Subject& subject, const Verdict& verdict,
                                       const IpAddress& address) const;
  SecretChoice choose_secrets(const Subject& subject) const;

  const Definition& definition() const { return definition_; }
  // Null for a direct connection.
  const Proxy* proxy_for(const Url& url) const;
  bool is_proxied(const Url& url) const { return proxy_for(url) != nullptr; }

  // Lines for the operator about what is valid, but may not be what was meant.
  std::vector<std::string> notices() const;
  bool has_secrets() const { return !definition_.secrets.empty(); }
  bool has_secret_on_request() const;
  // Every form of every secret's value.
  const std::vector<std::string>& secret_texts() const { return secret_texts_; }

 private:
  Verdict judge_by_rules(const Subject& subject) const;

  Definition definition_;
  std::vector<std::string> secret_texts_;
};

// Blocks, and throws ConfigError. With no file and no hosts, the policy is open.
std::shared_ptr<const Policy> load(const PolicyOptions& options);

}  // namespace exec_server::policy
