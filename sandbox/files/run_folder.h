#pragma once

#include <string>
#include <string_view>

namespace exec_server::client {

// A temporary folder for the files that the command is shown. All users may read those from
// write(), because apt reads the CA's certificate as a user of its own.
// Methods throw ConfigError.
class RunFolder {
 public:
  static constexpr const char* kEmptyFile = "/empty";
  static constexpr const char* kEmptyFolder = "/empty.d";
  static constexpr const char* kPrivate = "/private";
  static constexpr const char* kMountPoint = "/mount";  // for SandboxMounts

  RunFolder();
  RunFolder(const RunFolder&) = delete;
  ~RunFolder();

  const std::string& path() const { return path_; }  // absolute, with no symbolic link

  // Returns the new file's path. `name` begins with a slash.
  std::string write(const std::string& name, std::string_view content) const;
  std::string make_folder(const std::string& name) const;  // likewise
  // For the user's settings, which other users of the machine need not see.
  std::string write_private(std::string_view content) const;
  std::string new_path() const;  // likewise, for the caller to make

 private:
  std::string path_;
  mutable std::size_t private_count_ = 0;
};

}  // namespace exec_server::client
