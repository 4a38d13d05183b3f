#include "sandbox/view/state.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "protocol/digest.h"
#include "sandbox/view/project.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

fs::path all_states() { return state_root() / "sandboxes"; }

}  // namespace

fs::path state_of(const fs::path& project) {
  if (project.empty()) return all_states() / "no-project";
  return all_states() / fmt::format("{}-{}", project.filename().native().substr(0, 64),
                                    to_hex(sha256(project.native()).substr(0, 12)));
}

Result<fs::path> make_state(const fs::path& project, const fs::path& name) {
  const fs::path folder = state_of(project) / name;
  std::error_code error;
  fs::create_directories(state_root(), error);
  // An agent keeps its login in there.
  if (!error) ::mkdir(all_states().c_str(), 0700);
  if (!error) fs::create_directories(folder, error);
  if (!error && ::access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error)
    return exec_server::Error{
        fmt::format("cannot make {}: {}", printable(folder.native()), error.message())};
  if (!project.empty()) fs::create_symlink(project, state_of(project) / "project", error);
  return Way(folder).real;
}

std::vector<std::string> usual_sandbox_writes() {
  std::error_code error;
  std::vector<std::string> paths{all_states()};
  const fs::path current = fs::current_path(error);
  const fs::path project = error ? fs::path() : project_around(current, real_home());
  if (!project.empty()) paths.push_back(project);
  for (const fs::path& state : fs::directory_iterator(all_states(), error)) {
    const fs::path earlier = fs::read_symlink(state / "project", error);
    if (earlier != project && fs::exists(earlier, error)) paths.push_back(earlier);
  }
  return paths;
}

}  // namespace exec_server::client
