#pragma once

#include <string>
#include <string_view>

namespace exec_server::client {

// A temporary folder for the files that the command is shown. None is secret, and all users may
// read them, because apt reads the CA's certificate as a user of its own.
// Methods throw ConfigError.
class RunFolder {
 public:
  static constexpr const char* kEmptyFile = "/empty";
  static constexpr const char* kEmptyFolder = "/empty.d";
  static constexpr const char* kMountPoint = "/mount";  // for SandboxMounts

  RunFolder();
  RunFolder(const RunFolder&) = delete;
  ~RunFolder();

  const std::string& path() const { return path_; }  // absolute, with no symbolic link

  // Returns the new file's path. `name` begins with a slash.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string path_;
};

}  // namespace exec_server::client
