#include "http_runner/policy/outline.h"

#include <filesystem>
#include <span>

#include "http_runner/policy/file/secret_block.h"
#include "http_runner/policy/policy.h"
#include "http_runner/secrets/secret_command.h"

namespace exec_server::policy {
namespace {

void add_placeholder(const Secret& secret, std::vector<Outline::Placeholder>& placeholders) {
  const std::string variable = variable_for(secret);
  if (variable.empty()) return;
  auto entry = std::find_if(placeholders.begin(), placeholders.end(),
                            [&](const auto& other) { return other.variable == variable; });
  if (entry == placeholders.end()) {
    entry = placeholders.insert(entry, {variable, "exec-server-placeholder"});
  }
  if (!secret.placeholder.empty()) entry->text = secret.placeholder;
}

void add_programs(const SecretSource& source, std::vector<std::string>& programs) {
  std::string program = find_program(source);
  if (program.empty()) return;  // then nothing runs
  programs.push_back(std::move(program));
  for (const std::string& word : std::span(source.command).subspan(1)) {
    const std::filesystem::path path = std::filesystem::path(source.folder) / word;
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
      programs.push_back(std::filesystem::absolute(path));
    }
  }
}

}  // namespace

Outline outline_of(const PolicyOptions& options) {
  PolicyOptions lenient = options;
  lenient.has_client_identities = true;  // the server will say if there are none
  Outline outline{.text = read_policy_text(options)};
  const Policy policy(parse_policy_file(outline.text, lenient));
  for (const Secret& secret : policy.definition().secrets) {
    add_placeholder(secret, outline.placeholders);
    add_programs(secret.source, outline.programs);
    if (secret.source.kind == SecretSource::Kind::file) {
      outline.secret_files.push_back(std::filesystem::absolute(secret.source.path()));
    }
  }
  outline.ports = policy.named_ports(std::nullopt).ports;
  return outline;
}

}  // namespace exec_server::policy
