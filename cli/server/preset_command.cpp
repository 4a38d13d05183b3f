#include <fmt/core.h>

#include "cli/flags/flags.h"
#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "presets/presets.h"
#include "sandbox/view/state.h"
#include "support/file.h"

namespace exec_server {
namespace {

presets::Preset make_with_notes(const std::string& name, const UntrustedPlaces& places) {
  presets::Preset preset = presets::make_preset(name, places);
  for (const std::string& note : preset.notes) {
    fmt::print(stderr, "note: {}\n", note);
  }
  return preset;
}

}  // namespace

void resolve_presets(policy::PolicyOptions& options) {
  if (options.preset_names.empty()) return;
  std::vector<std::string> writes = client::usual_sandbox_writes();
  writes.insert(writes.end(), options.sandbox_writes.begin(), options.sandbox_writes.end());
  const UntrustedPlaces places(writes);
  for (const std::string& name : options.preset_names) {
    presets::Preset preset = make_with_notes(name, places);
    options.presets.push_back({"preset " + name, std::move(preset.text)});
    for (const auto& [variable, token] : preset.tokens) {
      ::setenv(variable.c_str(), token.c_str(), 1);
    }
  }
}

int run_preset_command(std::vector<std::string> arguments) {
  Flags flags("exec-server preset", "List the presets, or print one as a policy file.",
              "Example:\n  exec-server preset github >policy.toml");
  std::string name;
  flags.text("name", "NAME", name, "The preset to print, with this machine's mirrors");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  try {
    std::string text;
    for (const auto& [known, summary] : presets::summaries()) {
      text += fmt::format("{:<10} {}\n", known, summary);
    }
    if (!name.empty())
      text = make_with_notes(name, UntrustedPlaces(client::usual_sandbox_writes())).text;
    if (const int error = write_all(STDOUT_FILENO, text))
      throw ConfigError("cannot write: " + describe_errno(error));
    return 0;
  } catch (const ConfigError& error) {
    fmt::print(stderr, "exec-server preset: {}\n", error.what());
    return 2;
  }
}

}  // namespace exec_server
