#pragma once

#include "http_runner/policy/file/sandbox_table.h"
#include "sandbox/environment.h"
#include "sandbox/files/covers.h"
#include "sandbox/guard/guard.h"
#include "sandbox/view/file_view.h"

namespace exec_server::client {

// All that decides which of the host's files a command gets.
struct FilePlan {
  bool is_confined = false;
  std::string program;            // the command's first word
  std::filesystem::path project;  // empty if there is none
  policy::SandboxTable grants;
  GuardedFiles guarded;
  UntrustedPlaces places;
};

// The files around one command: what it sees, and what it must not change. Methods throw
// ConfigError.
class Surroundings {
 public:
  // `folder` has its trust files already.
  Surroundings(const FilePlan& plan, const RunFolder& folder, VariableChanges& variables);

  // Empty for the host's own tree.
  std::vector<ViewEntry> view() const;
  std::vector<FileCover> covers() const;
  const std::vector<std::string>& notes() const { return view_.notes; }

  // The host's sockets that lie in view now.
  std::vector<std::string> sockets_to_cover(bool searches_folders) const;

  // As in FileGuard.
  std::vector<std::string> undo_changes() { return guard_->undo(git_); }
  std::vector<std::string> save_lost_logs() { return guard_->save_lost_logs(); }

 private:
  void lay_out(VariableChanges& variables);
  void open_grants();
  void hide_files();
  void guard_repository(const Repository& repository, const std::vector<GitSetting>& settings);
  void guard_hooks(const std::filesystem::path& folder);
  void guard_git();
  void clean_other_settings();
  void stand_in_for_settings(const Repository& repository, const std::vector<GitSetting>& settings);
  bool is_seen(const std::string& path) const;

  const FilePlan& plan_;
  const RunFolder& folder_;
  Git git_;
  Snapshot snapshot_;
  GitParts git_parts_;
  FileView view_;
  std::vector<FileCover> hiding_;
  std::set<std::string> read_only_;
  std::optional<FileGuard> guard_;
};

}  // namespace exec_server::client
