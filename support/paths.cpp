#include "support/paths.h"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <deque>

#include "support/process.h"
#include "support/text.h"

namespace exec_server {

namespace fs = std::filesystem;

bool lies_in(const fs::path& path, const fs::path& folder) {
  const std::string_view inner = path.native(), outer = folder.native();
  return inner.starts_with(outer) &&
         (inner.size() == outer.size() || outer.ends_with('/') || inner[outer.size()] == '/');
}

Way::Way(const fs::path& path) {
  constexpr std::size_t kMaxLinks = 40;  // as in the kernel
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  std::deque<fs::path> ahead(whole.begin(), whole.end());
  while (!ahead.empty()) {
    const fs::path name = std::move(ahead.front());
    ahead.pop_front();
    if (name.empty() || name == ".") continue;
    real = name == ".." ? real.parent_path() : real / name;
    if (name == ".." || name == "/") continue;
    steps.push_back(real);
    const fs::path target = fs::read_symlink(real, error);
    if (error || links.size() == kMaxLinks) continue;
    links.push_back(real);
    fs::path spelling = real;
    for (const fs::path& next : ahead) {
      if (!next.empty() && next != ".") spelling /= next;
    }
    spellings.push_back(spelling.lexically_normal());
    ahead.insert(ahead.begin(), target.begin(), target.end());
    real = real.parent_path();
  }
}

fs::path real_home() {
  const std::string home = home_folder();
  // Containers give "/" to a user who has no account.
  return home.empty() || Way(home).real == "/" ? "/home/sandbox" : Way(home).real;
}

fs::path state_root() {
  // The XDG specification says to ignore a relative path.
  const fs::path chosen = environment_variable("XDG_STATE_HOME");
  return Way(chosen.is_absolute() ? chosen : real_home() / ".local/state").real / "exec-server";
}

fs::path logins_folder() { return state_root() / "logins"; }

void make_logins_folder() {
  std::error_code ignored;
  fs::create_directories(state_root(), ignored);
  ::mkdir(logins_folder().c_str(), 0700);
}

std::string find_on_path(const std::string& name, std::string_view search_path) {
  for (const fs::path folder : split_list(search_path, ':')) {
    const fs::path path = folder / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

UntrustedPlaces::UntrustedPlaces(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    paths_.push_back(Way(path).real);
  }
}

bool UntrustedPlaces::can_sway(const fs::path& path) const {
  const Way way(path);
  return std::ranges::any_of(paths_, [&](const fs::path& place) {
    return lies_in(way.real, place) || std::ranges::any_of(way.steps, [&](const fs::path& step) {
             return step != place && lies_in(step, place);
           });
  });
}

bool UntrustedPlaces::leads_astray(const Way& way) const {
  return std::ranges::any_of(paths_, [&](const fs::path& place) {
    return !lies_in(way.real, place) && std::ranges::any_of(way.links, [&](const fs::path& link) {
      return lies_in(link, place);
    });
  });
}

bool UntrustedPlaces::is_named_in(std::string_view text) const {
  return std::ranges::any_of(paths_, [&](const fs::path& place) {
    const std::string& name = place.native();
    for (std::size_t at = text.find(name); at < text.size(); at = text.find(name, at + 1)) {
      const char next = at + name.size() < text.size() ? text[at + name.size()] : ' ';
      if (!is_letter(next) && !is_digit(next) && next != '-' && next != '_' && next != '.')
        return true;
    }
    return false;
  });
}

std::string UntrustedPlaces::search_path() const {
  const std::string whole = environment_variable("PATH");
  std::vector<std::string_view> folders = split_list(whole, ':');
  std::erase_if(folders, [&](std::string_view folder) {
    return !folder.starts_with('/') || can_sway(folder);
  });
  // An empty one would mean the current folder.
  return folders.empty() ? "/usr/bin:/bin" : fmt::to_string(fmt::join(folders, ":"));
}

std::vector<std::string> UntrustedPlaces::environment() const {
  std::vector<std::string> kept{"PATH=" + search_path()};
  for (const auto& [name, value] : environment_variables()) {
    if (name != "PATH" && variable(name) == value)
      kept.push_back(fmt::format("{}={}", name, value));
  }
  return kept;
}

std::string UntrustedPlaces::variable(const std::string& name) const {
  std::string value = environment_variable(name);
  return is_named_in(value) || (value.starts_with('/') && can_sway(value)) ? "" : value;
}

std::string UntrustedPlaces::find_program(const std::string& name) const {
  const std::string folders = search_path();
  for (const std::string_view folder : split_list(folders, ':')) {
    std::string path = find_on_path(name, folder);
    if (!path.empty() && !can_sway(path)) return path;
  }
  return "";
}

}  // namespace exec_server
