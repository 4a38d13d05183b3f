#pragma once

#include "sandbox/files/mounts.h"
#include "sandbox/files/run_folder.h"
#include "sandbox/view/layout.h"
#include "support/paths.h"

namespace exec_server::client {

// What a confined command sees, while it is put together. Methods throw ConfigError.
class FileView {
 public:
  // `opened` are the real paths that the user has opened: the project, and those of the flags.
  FileView(const RunFolder& folder, const UntrustedPlaces& places, std::vector<std::string> opened);

  // Shows a file or folder read-only, and returns whether it is seen. It passes over one that does
  // not exist, holds the home, or is reached through a link that a sandbox may have made.
  bool offer(const std::filesystem::path& path);
  // Shows a copy without its tokens, if the file exists and the user has not opened it.
  void offer_settings(const std::filesystem::path& path);
  // Shows `content` at `path`, read-only.
  void stand_in(const std::filesystem::path& path, std::string_view content);

  // Its real path in the sandbox, whose home does not have the links of the user's.
  std::filesystem::path place_of(const std::filesystem::path& path) const;
  bool is_opened(const std::filesystem::path& path) const;
  const RunFolder& folder() const { return folder_; }
  const std::filesystem::path& home() const { return home_; }

  Layout layout;
  std::vector<FileCover> covers;
  std::vector<std::string> notes;  // for the user

 private:
  const RunFolder& folder_;
  const UntrustedPlaces& places_;
  std::vector<std::string> opened_;
  std::filesystem::path home_;
  std::vector<std::string> system_folders_;
};

}  // namespace exec_server::client
