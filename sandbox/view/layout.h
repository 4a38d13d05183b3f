#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace exec_server::client {

// One thing in the tree of files that a confined command sees.
struct ViewEntry {
  enum class Kind : int {
    read,     // the host's `source`, with all that is mounted below it
    write,    // likewise
    own,      // the same, but a folder of the sandbox's, in which later entries may be made
    scratch,  // an empty folder in memory, with the mount options in `source`
    frame,    // the same, but read-only once its entries are there
    link,     // to `source`
    file,     // any file, as for a cover to lie on; a new one holds the text in `source`
    folder,
    terminals,       // devpts
    processes,       // proc, in which not even root can change the kernel's settings
    open_processes,  // proc, as it comes
  };

  bool operator==(const ViewEntry&) const = default;

  Kind kind = Kind::frame;
  std::string path;
  std::string source;
};

// Plans that tree. For one path, the last call counts.
class Layout {
 public:
  using Kind = ViewEntry::Kind;

  void add(Kind kind, const std::filesystem::path& path, const std::string& source = "");
  // Adds the entry where `path` really leads, and links from its other spellings. Returns that
  // place. With no `source`, it shows what the host has there.
  std::filesystem::path add_real(Kind kind, const std::filesystem::path& path,
                                 const std::string& source = "");
  // Lets an entry be added at `path`, which a read-only folder of the host lacks.
  void make_room_for(const std::filesystem::path& path);

  // Whether the host's own file is seen at this real path.
  bool shows(const std::filesystem::path& path) const;

  // Each after the one that holds it, and without those that add nothing.
  std::vector<ViewEntry> entries() const;

 private:
  using Entries = std::map<std::filesystem::path, ViewEntry>;

  void add_contents(Kind kind, const std::filesystem::path& folder);

  Entries entries_;
};

}  // namespace exec_server::client
