#include "sandbox/environment.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>

#include "door/tool_environment.h"
#include "support/file.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

// A shorter value may equal another variable's by chance.
constexpr std::size_t kShortestCopiedSecret = 8;

// People export one token under several names, such as GH_TOKEN and GITHUB_TOKEN.
void replace_copies(const std::string& secret, const std::optional<std::string>& replacement,
                    VariableChanges& changes) {
  if (secret.size() < kShortestCopiedSecret) return;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos && text.substr(equals + 1) == secret) {
      changes.emplace(text.substr(0, equals), replacement);
    }
  }
}

}  // namespace

VariableChanges command_variables(const std::string& proxy_url, const std::string& folder,
                                  const SecretPlaceholders& placeholders,
                                  const std::vector<std::string>& secret_files, bool is_isolated) {
  VariableChanges changes;
  // Each of these would lead a tool past the door.
  for (const char* name : {"EXEC_SERVER_URL", "ALL_PROXY", "all_proxy"}) {
    changes[name] = std::nullopt;
  }
  for (auto& [name, value] : tool_variables(proxy_url, folder)) {
    changes[name] = std::move(value);
  }
  // Node's connections are caught anyway, and with this Node 22 warns on stderr at every start.
  if (is_isolated) changes.erase("NODE_USE_ENV_PROXY");
  std::string local_names = "localhost,127.0.0.1,::1,0.0.0.0";
  // Tools match these as suffixes too, which is harmless only where connections are caught.
  if (is_isolated) local_names += "," + own_host_name();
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
      replace_copies(*secret, "exec-server-placeholder", changes);
  }
  return changes;
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace exec_server::client
