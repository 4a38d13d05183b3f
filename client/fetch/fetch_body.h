#pragma once

#include <vector>

#include "client/fetch/fetch_failure.h"
#include "support/file.h"

namespace exec_server::client {

// What `fetch` sends: text and files in a row, read as they are needed.
class FetchBody {
 public:
  enum class Filter { none, drop_line_ends, form_encode };

  void add_text(std::string_view text, Filter filter = Filter::none);
  std::optional<FetchFailure> add_file(const std::string& path,
                                       Filter filter = Filter::none);  // "-" is stdin

  // Reads into memory until the body has ended, or until it is seen to be longer than `limit`.
  std::optional<FetchFailure> read_ahead(std::size_t limit);
  // These are for after read_ahead().
  const std::string& start() const { return start_; }
  bool is_whole() const { return after_start_.part == parts_.size(); }
  std::optional<std::uint64_t> length() const { return length_; }
  bool can_rewind() const;
  void rewind();  // to the end of start()

  // The next bytes after start(), of which there may be none. It waits while pipe() has nothing.
  Result<std::string, FetchFailure> read();
  int pipe() const;  // the descriptor that read() could wait for, or -1
  bool has_ended() const { return position_.part == parts_.size(); }

 private:
  struct Part {
    std::string text;  // or the file's name
    UniqueFd file;
    Filter filter = Filter::none;
    // Of a regular file.
    std::uint64_t offset = 0;
    std::optional<std::uint64_t> size;
  };
  struct Position {
    std::size_t part = 0;
    std::uint64_t offset = 0;
  };

  std::vector<Part> parts_;
  std::optional<std::uint64_t> length_ = 0;
  std::string start_;
  Position after_start_;
  Position position_;
};

// All of a file that is meant to be small. "-" is stdin.
Result<std::string, FetchFailure> read_small_file(const std::string& path, std::size_t limit);

}  // namespace exec_server::client
