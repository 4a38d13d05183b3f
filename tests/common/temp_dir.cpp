#include "tests/common/temp_dir.h"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <limits>

#include "support/file.h"

namespace exec_server::test {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "exec-server-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view content) const {
  const std::string draft = path(name + ".draft");
  const UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || write_all(file.get(), content) != 0) {
    throw std::runtime_error("cannot write " + draft);
  }
  std::filesystem::rename(draft, path(name));
  return path(name);
}

std::string TempDir::read(const std::string& name) const {
  auto content = read_file(path(name), std::numeric_limits<int>::max());
  return content ? std::move(*content) : std::string();
}

}  // namespace exec_server::test
