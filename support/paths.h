#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace exec_server {

// Whether `path` is `folder` or lies below it, going by their text alone.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

// How the kernel gets to a path. The path need not exist.
struct Way {
  explicit Way(const std::filesystem::path& path);

  std::filesystem::path real;
  std::vector<std::filesystem::path> steps;  // each name that it looks up, links included
  std::vector<std::filesystem::path> links;
  // What the whole path reads as when each of those links is reached.
  std::vector<std::filesystem::path> spellings;
};

// The user's home, with no link on the way.
std::filesystem::path real_home();
// All that this program keeps between runs, which no sandbox may see.
std::filesystem::path state_root();
std::filesystem::path logins_folder();
void make_logins_folder();  // if it can

// The first program of that name in the folders of `search_path`; empty if there is none.
std::string find_on_path(const std::string& name, std::string_view search_path);

// The files and folders that a sandbox can write. We run no program from there, and take no
// setting from there.
class UntrustedPlaces {
 public:
  UntrustedPlaces() = default;
  explicit UntrustedPlaces(const std::vector<std::string>& paths);

  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  // Whether a sandbox could change what is at `path`, or where it leads.
  bool can_sway(const std::filesystem::path& path) const;
  // Whether a link in one of these places, which a sandbox could have made, leads out of it.
  bool leads_astray(const Way& way) const;
  bool is_named_in(std::string_view text) const;

  // Our own PATH and variables, less whatever leads to these places.
  std::string search_path() const;
  std::vector<std::string> environment() const;  // as NAME=VALUE
  std::string variable(const std::string& name) const;
  std::string find_program(const std::string& name) const;

 private:
  std::vector<std::filesystem::path> paths_;
};

}  // namespace exec_server
