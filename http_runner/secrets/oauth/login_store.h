#pragma once

#include <filesystem>
#include <vector>

#include "http_runner/secrets/oauth/login.h"
#include "support/file.h"

// The user's logins, one file each, which all their processes share. These block, and throw
// ConfigError.
namespace exec_server::oauth {

std::optional<Login> read_login(const Url& url);
std::vector<std::filesystem::path> login_files();
Login read_login_file(const std::filesystem::path& path);

// The right to change one login, which one process has at a time.
class LoginLock {
 public:
  // Waits for it, but not once `stop_fd` is readable.
  explicit LoginLock(const Url& url, int stop_fd = -1);

  // The file is on disk when this returns, and is never seen half written.
  void save(const Login& login) const;
  void remove() const;

 private:
  std::filesystem::path path_;
  UniqueFd lock_;
};

}  // namespace exec_server::oauth
