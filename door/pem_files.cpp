#include "door/pem_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <filesystem>
#include <unordered_set>

#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxPemFileSize = 16 * kMiB;

// Of Debian, Ubuntu and Alpine, whose curl also finds them by their hashes when it needs one.
constexpr const char* kPublicRoots = "/usr/share/ca-certificates/mozilla";

std::vector<std::string> each_certificate(std::string_view pem) {
  std::vector<std::string> found;
  bool is_inside = false;
  for (const std::string_view line : split_list(pem, '\n')) {
    if (line.starts_with("-----BEGIN ")) {
      is_inside = line.ends_with("CERTIFICATE-----");
      if (is_inside) found.emplace_back();
    }
    if (is_inside) found.back().append(line).append("\n");
    if (line.starts_with("-----END ")) is_inside = false;
  }
  return found;
}

}  // namespace

void publish_file(const std::string& path, std::string_view content, mode_t mode,
                  IfPresent choice) {
  std::string partial = path + ".XXXXXX";
  const UniqueFd file(::mkostemp(partial.data(), O_CLOEXEC));
  int error = file && ::fchmod(file.get(), mode) == 0 ? write_all(file.get(), content) : errno;
  if (error == 0 && choice == IfPresent::replace) {
    if (::rename(partial.c_str(), path.c_str()) == 0) return;
    error = errno;
  } else if (error == 0 &&
             (::fsync(file.get()) != 0 || ::link(partial.c_str(), path.c_str()) != 0)) {
    error = errno == EEXIST ? 0 : errno;
  }
  if (file) ::unlink(partial.c_str());
  if (error != 0)
    throw ConfigError(fmt::format("cannot write {}: {}", path, describe_errno(error)));
}

bool is_readable_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), R_OK) == 0;
}

std::string read_pem_file(const std::string& path) {
  const auto content = read_file(path, kMaxPemFileSize);
  if (!content) throw ConfigError(content.error().message);
  return std::string(without_byte_order_mark(*content));
}

std::string certificates_in(std::string_view pem) {
  return fmt::to_string(fmt::join(each_certificate(pem), ""));
}

std::string without_public_roots(std::string_view pem) {
  std::unordered_set<std::string> public_roots;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(kPublicRoots, ignored)) {
    if (const auto text = read_file(file.path(), kMaxPemFileSize))
      public_roots.insert(certificates_in(*text));
  }
  std::vector<std::string> kept = each_certificate(pem);
  std::erase_if(kept, [&](const std::string& root) { return public_roots.contains(root); });
  return fmt::to_string(fmt::join(kept, ""));
}

}  // namespace exec_server::client
