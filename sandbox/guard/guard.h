#pragma once

#include "sandbox/guard/changes.h"
#include "support/file.h"

namespace exec_server::client {

// A mount does not pin a file: from namespaces of its own, a command can rename another over it.
// So we note the guarded files before the command begins, and look at them when it has ended.
class FileGuard {
 public:
  // Also saves the snapshot, for the next start if we are killed.
  explicit FileGuard(Snapshot snapshot);

  // These are never turned back: logs, recordings, and what is hidden.
  enum class IfLost { report, save };
  void watch_in_place(const std::vector<std::string>& paths, IfLost choice);

  // Once no process of the sandbox is left. Returns a line about each change.
  std::vector<std::string> undo(const Git& git);
  // Once the server has stopped. It saves each log that has lost its name.
  std::vector<std::string> save_lost_logs();

 private:
  struct Log {
    std::filesystem::path path;
    UniqueFd file;
    IfLost choice;
    bool is_lost = false;
  };

  Snapshot snapshot_;
  std::string saved_path_;
  UniqueFd saved_;  // locked while we live
  std::vector<Log> logs_;
};

// Does what runs in this project left undone when they were killed, and returns a line about each
// change. Throws ConfigError if files have changed under a run that is still going.
std::vector<std::string> undo_earlier_changes(const std::filesystem::path& project, const Git& git);

}  // namespace exec_server::client
