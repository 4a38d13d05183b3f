#pragma once

#include <string>
#include <string_view>

namespace exec_server::test {

// A new folder, removed with all that is in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string path(const std::string& name) const { return path_ + "/" + name; }

  // Replaces the file in one step, so that no reader sees half of it. Returns its path.
  std::string write(const std::string& name, std::string_view content) const;

  // Empty when there is no such file.
  std::string read(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace exec_server::test
