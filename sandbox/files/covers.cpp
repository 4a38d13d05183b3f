#include "sandbox/files/covers.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "support/paths.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

// /dev/stderr and /dev/fd/63 name our descriptors, and mean something else in the sandbox.
std::optional<fs::path> file_named(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  const bool is_descriptor =
      path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  if (!is_descriptor) return fs::absolute(path);
  fs::path real = fs::canonical(path, error);
  return error ? std::nullopt : std::optional(std::move(real));
}

// A cover on the folder also holds for the file that replaces a rotated secret.
bool holds_only_secrets(const fs::path& folder, const std::vector<std::string>& secrets) {
  std::error_code error;
  if (lies_in(fs::current_path(error), fs::canonical(folder, error))) return false;
  if (fs::is_symlink(folder / "..data", error)) return true;  // a Kubernetes volume
  const fs::directory_iterator entries(folder, error);
  return !error && std::all_of(begin(entries), end(entries), [&](const fs::path& entry) {
    return std::any_of(secrets.begin(), secrets.end(), [&](const std::string& secret) {
      return fs::equivalent(entry, secret, error);
    });
  });
}

FileCover hiding(const std::string& path, const RunFolder& folder) {
  const auto refuse = [&](std::string_view cause) {
    return ConfigError(fmt::format("cannot hide {}: {}", printable(path), cause));
  };
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) throw refuse(error.message());
  if (lies_in(fs::current_path(error), real)) throw refuse("the current folder is in it");
  if (lies_in(folder.path(), real)) {
    throw refuse("the CA's certificate goes there; set TMPDIR to another folder");
  }
  const char* stand_in = fs::is_directory(real) ? RunFolder::kEmptyFolder : RunFolder::kEmptyFile;
  return {.target = fs::absolute(path), .source = folder.path() + stand_in};
}

}  // namespace

std::vector<std::string> secrets_in_shared_folders(const std::vector<std::string>& secrets) {
  std::vector<std::string> found;
  for (const std::string& path : secrets) {
    const auto file = file_named(path);
    if (file && !holds_only_secrets(file->parent_path(), secrets)) found.push_back(*file);
  }
  return found;
}

std::vector<int> inherited_descriptors_of(const std::vector<std::string>& files) {
  std::vector<int> found;
  for (const fs::path& entry : fs::directory_iterator("/proc/self/fd")) {
    const auto descriptor = static_cast<int>(parse_unsigned(entry.filename().string()).value_or(0));
    struct stat held {};
    // All of our own are close-on-exec. A terminal keeps nothing of what was typed.
    if (::fcntl(descriptor, F_GETFD) != 0 || ::fstat(descriptor, &held) != 0 ||
        S_ISCHR(held.st_mode)) {
      continue;
    }
    const auto is_held = [&](const std::string& path) {
      struct stat file {};
      return ::stat(path.c_str(), &file) == 0 && file.st_dev == held.st_dev &&
             file.st_ino == held.st_ino;
    };
    if (std::any_of(files.begin(), files.end(), is_held)) found.push_back(descriptor);
  }
  return found;
}

std::vector<std::string> existing_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (const auto file = file_named(path)) files.push_back(*file);
  }
  return files;
}

std::vector<FileCover> hiding_covers(const GuardedFiles& files, const RunFolder& folder) {
  std::vector<FileCover> covers;
  for (const std::string& path : files.secrets) {
    const auto file = file_named(path);
    if (!file) continue;
    covers.push_back(hiding(*file, folder));
    if (holds_only_secrets(file->parent_path(), files.secrets)) {
      covers.push_back(hiding(file->parent_path(), folder));
    }
  }
  for (const std::string& path : files.hidden) {
    covers.push_back(hiding(path, folder));
  }
  return covers;
}

}  // namespace exec_server::client
