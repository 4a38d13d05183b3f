#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/fd_watch.h"
#include "support/file.h"

namespace exec_server::client {

// Where `fetch` writes. A regular file is written under another name until commit(), so that a
// failed download neither passes for a whole one nor destroys an earlier one. Writes block, which
// is the back-pressure: the loop has nothing else to serve.
class FetchOutput {
 public:
  FetchOutput() = default;
  FetchOutput(const FetchOutput&) = delete;
  ~FetchOutput() { discard(); }

  // An empty path, or "-", is stdout.
  std::optional<exec_server::Error> open(const std::string& path);
  std::optional<exec_server::Error> write(std::string_view bytes);
  std::optional<exec_server::Error> commit();
  void discard();

  // Calls back when the reader of a pipe has gone, even while there is nothing to write.
  void watch_reader(EventLoop& loop, std::function<void()> on_gone);

  bool is_stdout() const { return !file_; }
  bool is_provisional() const { return !partial_path_.empty(); }
  exec_server::Error failure(int error) const;

 private:
  int fd() const { return file_ ? file_.get() : STDOUT_FILENO; }

  std::string path_ = "stdout";
  std::string partial_path_;
  UniqueFd file_;
  UniqueFd poller_;
  std::optional<FdWatch> reader_watch_;
};

}  // namespace exec_server::client
