#include "sandbox/view/programs.h"

#include <set>

#include "presets/view_lists.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

class ProgramFinder {
 public:
  explicit ProgramFinder(FileView& view) : view_(view) {}

  void add_folder(const fs::path& folder) {
    // The distribution's own lead nowhere else, and hold thousands of links.
    const fs::path real = Way(folder).real;
    if (!view_.offer(folder) || real == "/usr/bin" || real == "/usr/sbin" ||
        !folders_.insert(real).second)
      return;
    add_installation(real);
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(real, error)) {
      if (entry.is_symlink(error)) add_program(entry);
    }
  }

  void add_program(const fs::path& program) {
    const Way way(program);
    std::error_code ignored;
    if (!fs::is_regular_file(way.real, ignored) || !view_.offer(program)) return;
    // A virtual environment's programs are links, so each stop on the way counts.
    for (const fs::path& link : way.links) {
      add_installation(link.parent_path());
    }
    add_installation(way.real.parent_path());
    const std::size_t modules = way.real.native().find("/node_modules/");
    if (modules != std::string::npos)
      view_.offer(way.real.native().substr(0, modules) + "/node_modules");
  }

  // Last, because a copy must know whether its original is seen.
  void add_settings() {
    for (const fs::path& prefix : prefixes_) {
      for (const std::string& name : presets::view_list("settings_beside_bin")) {
        view_.offer_settings(prefix / name);
      }
    }
  }

 private:
  void add_installation(const fs::path& bin) {
    const fs::path prefix = bin.parent_path();
    if (!bin.native().ends_with("bin") || lies_in(view_.home(), prefix) ||
        view_.is_opened(prefix) || !prefixes_.insert(prefix).second)
      return;
    std::error_code ignored;
    const auto has = [&](const std::string& name) { return fs::exists(prefix / name, ignored); };
    const auto holds_more = [&](const fs::path& folder) {
      return std::ranges::any_of(
          never_, [&](const fs::path& never) { return lies_in(Way(never).real, folder); });
    };
    if (std::ranges::any_of(marks_, has) && !holds_more(prefix)) view_.offer(prefix);
    for (const std::string& name : beside_) {
      if (has(name) && !holds_more(prefix / name)) view_.offer(prefix / name);
    }
  }

  FileView& view_;
  std::set<fs::path> folders_;
  std::set<fs::path> prefixes_;
  const std::vector<std::string> marks_ = presets::view_list("installation_marks");
  const std::vector<std::string> beside_ = presets::view_list("beside_bin");
  const std::vector<std::string> never_ = presets::view_list("not_beside_bin");
};

}  // namespace

void offer_programs(const std::string& program, FileView& view) {
  for (const std::string& folder : presets::view_list("toolchains")) {
    view.offer(folder);
  }
  ProgramFinder finder(view);
  const std::string search_path = environment_variable("PATH");
  for (const std::string_view folder : split_list(search_path, ':')) {
    finder.add_folder(folder);
  }
  std::error_code ignored;
  finder.add_program(fs::canonical("/proc/self/exe", ignored));
  if (program.find('/') != std::string::npos) finder.add_program(fs::absolute(program));
  finder.add_settings();
}

}  // namespace exec_server::client
