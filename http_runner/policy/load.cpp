#include <fmt/core.h>

#include "http_runner/policy/policy.h"
#include "http_runner/secrets/secret_command.h"
#include "support/file.h"

namespace exec_server::policy {
namespace {

// Reads a policy and its secrets, for the first time if there is no `previous` one.
class PolicyLoader {
 public:
  PolicyLoader(const PolicyOptions& options, const Policy* previous)
      : options_(options), previous_(previous), places_(options.sandbox_writes) {
    if (previous != nullptr) piped_ = previous->definition().piped;
  }

  Reload load() {
    std::vector<PolicyText> texts;
    for (const std::string& file : options_.files) {
      auto text = read_once(file, [&] { return read_policy_text(file); });
      if (!text) throw ConfigError(text.error().message);
      texts.push_back({file, std::move(*text)});
    }
    Definition definition = parse_policies(std::move(texts), options_);
    for (Secret& secret : definition.secrets) {
      prepare_command(secret.source, places_);
    }
    Reload result;
    if (options_.needs_secret_values) result.problems = fetch_values(definition.secrets);
    definition.piped = std::move(piped_);
    result.policy = std::make_shared<const Policy>(std::move(definition));
    return result;
  }

 private:
  template <typename Read>
  Result<std::string> read_once(const std::string& path, const Read& read) {
    if (const auto kept = piped_.find(path); kept != piped_.end()) return kept->second;
    if (!is_read_once(path)) return read();
    // It could block for ever.
    if (previous_ != nullptr) return Error{path + " is a pipe, which is read only at start-up"};
    Result<std::string> text = read();
    if (text) piped_.emplace(path, *text);
    return text;
  }

  std::vector<std::string> fetch_values(std::vector<Secret>& secrets) {
    if (previous_ != nullptr) inherit_values(secrets);
    std::vector<std::string> problems;
    for (Secret& secret : secrets) {
      // A command runs, and a login is read, only when a request needs it.
      const SecretSource::Kind kind = secret.source.kind;
      if (kind == SecretSource::Kind::command || kind == SecretSource::Kind::none) continue;
      if (const auto error = fetch_value(secret)) {
        problems.push_back(fmt::format("{}: {}", secret.source.written_at, error->message));
      }
    }
    return problems;
  }

  // So that a value from before the reload is still scrubbed after it.
  void inherit_values(const std::vector<Secret>& secrets) const {
    std::map<std::pair<std::string, std::string>, const Secret*> earlier;
    for (const Secret& secret : previous_->definition().secrets) {
      earlier.try_emplace({secret.name, secret.source.name}, &secret);
    }
    for (const Secret& secret : secrets) {
      const auto found = earlier.find({secret.name, secret.source.name});
      if (found != earlier.end()) secret.state->inherit(found->second->state->value());
    }
  }

  std::optional<Error> fetch_value(Secret& secret) {
    if (secret.is_aws) return secret.refresh(nullptr, -1);
    SecretSource& source = secret.source;
    const bool is_file = source.kind == SecretSource::Kind::file;
    const auto fetch = [&] { return source.fetch(); };
    const auto text = is_file ? read_once(source.path(), fetch) : fetch();
    const bool can_change =
        is_file && !piped_.contains(source.path()) && !places_.can_sway(source.path());
    if (!secret.oauth) return secret.take(text, can_change);
    if (!text) return text.error();
    if (!can_change) source.fixed_value = *text;
    return std::nullopt;
  }

  const PolicyOptions& options_;
  const Policy* previous_;
  UntrustedPlaces places_;
  std::map<std::string, std::string> piped_;
};

}  // namespace

std::shared_ptr<const Policy> load(const PolicyOptions& options) {
  const Reload first = PolicyLoader(options, nullptr).load();
  if (!first.problems.empty()) throw ConfigError(first.problems.front());
  return first.policy;
}

Reload reload(const PolicyOptions& options, const Policy& previous) {
  return PolicyLoader(options, &previous).load();
}

}  // namespace exec_server::policy
