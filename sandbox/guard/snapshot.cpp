#include "sandbox/guard/snapshot.h"

#include <fmt/core.h>

#include <iomanip>
#include <sstream>

#include "support/file.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSnapshotMark = "exec-server-snapshot-1";

}  // namespace

FileState FileState::of(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (status.type() == fs::file_type::not_found) return {};
  if (fs::is_symlink(status)) return {Kind::link, 0, fs::read_symlink(path, error)};
  if (!fs::is_regular_file(status)) return {Kind::other};
  auto content = read_file(path, 256 * kMiB);
  if (!content) return {Kind::other};
  return {Kind::file, static_cast<unsigned>(status.permissions()), std::move(*content)};
}

std::string Snapshot::to_text() const {
  std::ostringstream out;
  out << kSnapshotMark << ' ' << project << ' ' << time << '\n';
  for (const fs::path& path : trees) {
    out << "tree " << path << '\n';
  }
  for (const fs::path& path : writable) {
    out << "writable " << path << '\n';
  }
  for (const fs::path& path : hook_folders) {
    out << "hooks " << path << '\n';
  }
  for (const auto& [path, item] : items) {
    out << "item " << path << ' ' << static_cast<char>(item.role)
        << static_cast<char>(item.state.kind) << item.state.mode << ' '
        << std::quoted(item.state.content) << '\n';
  }
  out << "end\n";
  return out.str();
}

std::optional<Snapshot> Snapshot::from_text(const std::string& text) {
  std::istringstream in(text);
  Snapshot snapshot;
  std::string word;
  if (!(in >> word >> snapshot.project >> snapshot.time) || word != kSnapshotMark)
    return std::nullopt;
  for (fs::path path; in >> word && word != "end" && in >> path;) {
    if (word == "writable") snapshot.writable.insert(path);
    if (word == "tree") snapshot.trees.insert(path);
    if (word == "hooks") snapshot.hook_folders.insert(path);
    if (word != "item") continue;
    char role = 0, kind = 0;
    Item& item = snapshot.items[path];
    in >> role >> kind >> item.state.mode >> std::quoted(item.state.content);
    item.role = static_cast<Role>(role);
    item.state.kind = static_cast<FileState::Kind>(kind);
  }
  return word == "end" ? std::optional(std::move(snapshot)) : std::nullopt;
}

}  // namespace exec_server::client
