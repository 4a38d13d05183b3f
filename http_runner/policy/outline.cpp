#include "http_runner/policy/outline.h"

#include <filesystem>

#include "http_runner/policy/file/secret_block.h"
#include "http_runner/policy/policy.h"

namespace exec_server::policy {
namespace {

void add_placeholder(const Secret& secret, const std::string& variable,
                     std::vector<Outline::Placeholder>& placeholders) {
  if (variable.empty()) return;
  auto entry = std::find_if(placeholders.begin(), placeholders.end(),
                            [&](const auto& other) { return other.variable == variable; });
  if (entry == placeholders.end()) {
    entry = placeholders.insert(entry, {variable, "exec-server-placeholder"});
  }
  if (!secret.placeholder.empty()) entry->text = secret.placeholder;
}

}  // namespace

Outline outline_of(const std::vector<PolicyText>& texts, const PolicyOptions& options) {
  PolicyOptions lenient = options;
  lenient.has_client_identities = true;  // the server will say if there are none
  Outline outline;
  const Definition definition = parse_policies(texts, lenient);
  for (const Secret& secret : definition.secrets) {
    add_placeholder(secret, variable_for(secret), outline.placeholders);
    for (const char* variable : {aws::kIdVariable, aws::kSecretVariable, aws::kTokenVariable}) {
      if (secret.is_aws) add_placeholder(secret, variable, outline.placeholders);
    }
    const SecretSource& source = secret.source;
    if (source.kind == SecretSource::Kind::command) outline.commands.push_back(source);
    if (source.kind == SecretSource::Kind::file) {
      outline.secret_files.push_back(std::filesystem::absolute(source.path()));
    }
  }
  outline.sandbox = definition.sandbox;
  outline.may_allow_tunnel = options.asks_about_rest || !definition.ask.rules().empty() ||
                             std::ranges::any_of(definition.allow.rules(), &Rule::allows_tunnel);
  return outline;
}

}  // namespace exec_server::policy
