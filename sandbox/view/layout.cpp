#include "sandbox/view/layout.h"

#include "support/paths.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;
using Kind = ViewEntry::Kind;

bool is_hosts(const ViewEntry& entry) {
  return (entry.kind == Kind::read || entry.kind == Kind::write) && entry.source == entry.path;
}

// These only ask that something is there.
bool is_place_only(Kind kind) { return kind == Kind::file || kind == Kind::folder; }

// The entry at `path`, or the nearest above it that is a mount or a link.
const ViewEntry* holder_of(fs::path path, const std::map<fs::path, ViewEntry>& entries) {
  for (; path != "/"; path = path.parent_path()) {
    const auto found = entries.find(path);
    if (found != entries.end() && !is_place_only(found->second.kind)) return &found->second;
  }
  return nullptr;
}

bool adds_nothing(const ViewEntry& entry, const ViewEntry& holder) {
  if (holder.kind == Kind::link) return true;
  if (!is_hosts(holder)) return false;
  // Nothing is ever made in a folder of the host's.
  std::error_code ignored;
  return entry.kind == Kind::link || is_place_only(entry.kind) ||
         (is_hosts(entry) && entry.kind == holder.kind) || !fs::exists(entry.path, ignored);
}

}  // namespace

void Layout::add(Kind kind, const fs::path& path, const std::string& source) {
  if (path == "/") {
    if (kind == Kind::read || kind == Kind::write) add_contents(kind, path);
    return;
  }
  const ViewEntry entry{kind, path, source};
  if (is_place_only(kind)) {
    entries_.emplace(path, entry);
  } else {
    entries_[path] = entry;
  }
}

fs::path Layout::add_real(Kind kind, const fs::path& path, const std::string& source) {
  const Way way(path);
  for (const fs::path& spelling : way.spellings) {
    if (spelling != way.real) entries_.emplace(spelling, ViewEntry{Kind::link, spelling, way.real});
  }
  add(kind, way.real, source.empty() && !is_place_only(kind) ? way.real.string() : source);
  return way.real;
}

void Layout::make_room_for(const fs::path& path) {
  std::error_code ignored;
  fs::path folder = path;
  while (!fs::exists(folder, ignored)) {
    folder = folder.parent_path();
  }
  const ViewEntry* holder = holder_of(folder, entries_);
  if (folder == path || holder == nullptr || holder->kind != Kind::read) return;
  add(Kind::frame, folder);
  add_contents(Kind::read, folder);
}

void Layout::add_contents(Kind kind, const fs::path& folder) {
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(folder, error)) {
    const fs::path target = fs::read_symlink(path, error);
    const ViewEntry entry =
        error ? ViewEntry{kind, path, path} : ViewEntry{Kind::link, path, target};
    const auto [place, is_new] = entries_.emplace(path, entry);
    if (is_hosts(place->second) && kind == Kind::write) place->second = entry;
  }
}

bool Layout::shows(const fs::path& path) const {
  const ViewEntry* holder = holder_of(path, entries_);
  return holder != nullptr && is_hosts(*holder);
}

std::vector<ViewEntry> Layout::entries() const {
  Entries kept;
  std::vector<ViewEntry> list;
  for (const auto& [path, entry] : entries_) {
    const ViewEntry* holder = holder_of(path.parent_path(), kept);
    if (holder != nullptr && adds_nothing(entry, *holder)) continue;
    kept.emplace(path, entry);
    list.push_back(entry);
  }
  return list;
}

}  // namespace exec_server::client
