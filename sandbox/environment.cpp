#include "sandbox/environment.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <set>

#include "door/tool_environment.h"
#include "http_runner/credentials/evidence.h"
#include "presets/view_lists.h"
#include "sandbox/network/links.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// A shorter value may equal another variable's by chance.
constexpr std::size_t kShortestCopiedSecret = 8;

// People export one token under several names, such as GH_TOKEN and GITHUB_TOKEN.
void replace_copies(const std::string& secret, const std::optional<std::string>& replacement,
                    VariableChanges& changes) {
  if (secret.size() < kShortestCopiedSecret) return;
  for (const auto& [name, value] : environment_variables()) {
    if (value == secret) changes.emplace(name, replacement);
  }
}

}  // namespace

VariableChanges command_variables(const std::string& proxy_url, const TrustFiles& trust,
                                  const SecretPlaceholders& placeholders,
                                  const std::vector<std::string>& secret_files, bool is_isolated) {
  VariableChanges changes;
  // Each of these would lead a tool past the door.
  for (const char* name : {"EXEC_SERVER_URL", "ALL_PROXY", "all_proxy"}) {
    changes[name] = std::nullopt;
  }
  for (auto& [name, value] : tool_variables(proxy_url, trust)) {
    changes[name] = std::move(value);
  }
  // Node's connections are caught anyway, and with this Node 22 warns on stderr at every start.
  if (is_isolated) changes.erase("NODE_USE_ENV_PROXY");
  std::string local_names = "localhost,127.0.0.1,::1,0.0.0.0";
  // Tools match these as suffixes too, which is harmless only where connections are caught.
  if (is_isolated) local_names += "," + own_host_name();
  // Many tools know no ranges, so they get the addresses that tests tend to use.
  if (is_isolated) {
    local_names += fmt::format(",{},127.0.0.0/8,127.0.1.1,127.0.0.{}", kInsideAddress,
                               fmt::join({2, 3, 4, 5, 6, 7, 8, 9}, ",127.0.0."));
  }
  changes["NO_PROXY"] = changes["no_proxy"] = local_names;

  changes["EXEC_SERVER_TOKEN"] = std::nullopt;
  replace_copies(environment_variable("EXEC_SERVER_TOKEN"), std::nullopt, changes);
  for (const auto& [variable, placeholder] : placeholders) {
    changes[variable] = placeholder;
    replace_copies(environment_variable(variable), placeholder, changes);
  }
  for (const std::string& path : secret_files) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) continue;  // a pipe has been read
    if (const auto secret = read_token_file(path))
      replace_copies(*secret, std::string(kPlaceholder), changes);
  }
  return changes;
}

std::vector<std::string> withhold_credentials(const std::vector<std::string>& kept,
                                              VariableChanges& changes) {
  const auto key = changes.find("AWS_ACCESS_KEY_ID");
  const bool has_aws_secret = key != changes.end() && key->second;
  // The profile's file is not inside, and AWS's tools stop at that before they look for keys.
  for (const char* name : {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}) {
    if (has_aws_secret && !is_listed(kept, name)) changes[name] = std::nullopt;
  }
  auto variables = environment_variables();
  std::erase_if(variables, [&](const auto& one) {
    return changes.contains(one.first) || std::ranges::count(kept, one.first) > 0;
  });
  std::set<std::string> tokens;
  for (const auto& [name, value] : variables) {
    if (is_credential_variable(name, value) && looks_random(value)) tokens.insert(value);
  }
  const std::vector<std::string> mirrors = presets::view_list("mirror_variables");
  std::vector<std::string> names;
  for (const auto& [name, value] : variables) {
    // Inside another sandbox, this is how a tool comes by that one's secret.
    if (value == kPlaceholder || (!is_credential_variable(name, value) && !tokens.contains(value)))
      continue;
    // git does not start if one of its numbered variables is missing.
    const bool must_stay = std::ranges::count(mirrors, name) > 0 || name.starts_with("GIT_CONFIG_");
    changes[name] = must_stay ? std::optional(without_credentials(value, "")) : std::nullopt;
    if (must_stay && changes[name] == value) changes[name] = "";
    names.push_back(name);
  }
  return names;
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace exec_server::client
