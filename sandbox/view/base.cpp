#include "sandbox/view/base.h"

#include <array>
#include <climits>

#include "presets/view_lists.h"
#include "sandbox/view/state.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;
using Kind = Layout::Kind;

void lay_out_devices(Layout& layout) {
  std::error_code ignored;
  layout.add(Kind::frame, "/dev");
  for (const char* device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    if (fs::exists(device, ignored)) layout.add(Kind::read, device, device);
  }
  layout.add(Kind::terminals, "/dev/pts");
  layout.add(Kind::scratch, "/dev/shm", "mode=1777");
  layout.add(Kind::link, "/dev/ptmx", "pts/ptmx");
  layout.add(Kind::link, "/dev/fd", "/proc/self/fd");
  layout.add(Kind::link, "/dev/stdin", "/proc/self/fd/0");
  layout.add(Kind::link, "/dev/stdout", "/proc/self/fd/1");
  layout.add(Kind::link, "/dev/stderr", "/proc/self/fd/2");
  // The caller's terminal is not in the new /dev/pts, and programs want a name for it.
  for (const int descriptor : {STDERR_FILENO, STDOUT_FILENO, STDIN_FILENO}) {
    std::array<char, PATH_MAX> name{};
    if (::ttyname_r(descriptor, name.data(), name.size()) == 0) {
      layout.add(Kind::read, "/dev/console", Way(name.data()).real);
    }
  }
}

// Empty unless the variable names a place for which the sandbox needs a folder.
fs::path folder_named_by(const std::string& variable, const FileView& view) {
  const fs::path path = environment_variable(variable);
  if (!path.is_absolute() || path.native().find(':') != std::string::npos) return {};
  const fs::path real = Way(path).real;
  return lies_in(view.home(), real) || view.is_opened(real) ? fs::path() : path;
}

}  // namespace

void lay_out_system(FileView& view) {
  Layout& layout = view.layout;
  for (const std::string& folder : presets::view_list("system")) {
    if (std::error_code ignored; fs::exists(folder, ignored)) layout.add_real(Kind::read, folder);
  }
  lay_out_devices(layout);
  layout.add(Kind::processes, "/proc");
  layout.add(Kind::scratch, "/run", "mode=755");
  layout.add(Kind::link, "/var/run", "/run");
  for (const fs::path& folder :
       {fs::path("/tmp"), fs::path("/var/tmp"), folder_named_by("TMPDIR", view)}) {
    if (!folder.empty()) layout.add_real(Kind::scratch, folder, "mode=1777");
  }
  if (const fs::path folder = folder_named_by("XDG_RUNTIME_DIR", view); !folder.empty()) {
    layout.add_real(Kind::scratch, folder, "mode=700");
  }
  layout.add(Kind::read, view.folder().path(), view.folder().path());
}

std::vector<std::string> roots_private_files() {
  std::vector<std::string> paths;
  if (::geteuid() != 0) return paths;
  for (const char* top : {"/etc", "/opt"}) {
    std::error_code error;
    for (fs::recursive_directory_iterator
             entry(top, fs::directory_options::skip_permission_denied, error),
         end;
         entry != end; entry.increment(error)) {
      // Scripts call sudo even as root.
      const bool is_private =
          !entry->is_symlink(error) && !entry->path().native().starts_with("/etc/sudo") &&
          (entry->status(error).permissions() & fs::perms::others_read) == fs::perms::none;
      if (is_private) paths.push_back(entry->path());
      if (is_private || entry.depth() == 1) entry.disable_recursion_pending();
    }
  }
  return paths;
}

void lay_out_home(FileView& view, const fs::path& project, const std::string& name) {
  const auto add = [&](const fs::path& path, const std::string& folder) {
    const auto kept = make_state(project, folder);
    view.layout.add_real(kept ? Kind::own : Kind::scratch, path,
                         kept ? kept->string() : "mode=700");
    return kept ? "" : kept.error().message;
  };
  const bool has_home = !home_folder().empty() && Way(home_folder()).real == view.home();
  if (const std::string problem = add(has_home ? fs::path(home_folder()) : view.home(), name);
      !problem.empty()) {
    view.notes.push_back(problem + ". The command has a home for this run only");
  }
  for (const std::string& variable : presets::view_list("own_folders")) {
    const fs::path path = folder_named_by(variable, view);
    // One that is spelled as in the home is made there, wherever the real one leads.
    if (!path.empty() && !lies_in(view.place_of(path), view.home()))
      add(path, name + '.' + variable);
  }
}

}  // namespace exec_server::client
