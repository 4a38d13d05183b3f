#include "sandbox/view/codex.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <sstream>

#include "sandbox/environment.h"
#include "support/process.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

std::string with_answers(std::string_view text, const std::set<fs::path>& roots) {
  toml::table settings = toml::parse(text);
  settings.insert_or_assign("cli_auth_credentials_store", "file");  // there is no keyring
  toml::table* projects = settings.emplace<toml::table>("projects").first->second.as_table();
  const auto is_decided = [&](const fs::path& root) { return projects->contains(root.native()); };
  if (projects != nullptr && std::ranges::none_of(roots, is_decided)) {
    for (const fs::path& root : roots) {
      projects->insert(root.native(), toml::table{{"trust_level", "trusted"}});
    }
  }
  std::ostringstream out;
  out << settings << '\n';
  return out.str();
}

}  // namespace

void prepare_for_codex(const std::set<fs::path>& roots, bool has_api_key, FileView& view) {
  const fs::path chosen = environment_variable("CODEX_HOME");
  const fs::path folder = view.place_of(chosen.is_absolute() ? chosen : view.home() / ".codex");
  // Codex takes no key from its usual variable. A login that is there already stays.
  if (has_api_key) {
    view.layout.add(Layout::Kind::file, folder / "auth.json",
                    fmt::format(R"({{"OPENAI_API_KEY": "{}"}})", kPlaceholder));
  }
  for (FileCover& cover : view.covers) {
    if (cover.target != folder / "config.toml") continue;
    if (const auto text = read_file(cover.source, 16 * kMiB))
      cover.source = view.folder().write_private(with_answers(*text, roots));
  }
}

}  // namespace exec_server::client
