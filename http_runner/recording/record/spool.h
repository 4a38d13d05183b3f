#pragma once

#include <string>
#include <vector>

#include "support/buffer.h"
#include "support/files.h"

namespace exec_server::recording {

// Where the start of one body lies in the spool.
struct SpooledBody {
  struct Extent {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  std::vector<Extent> extents;
  int error = 0;  // the errno that lost a part of it
};

// One unnamed file for the large bodies that are still arriving. In memory, many of them could
// take all that there is before any had ended. Its calls block.
class Spool {
 public:
  // The file is made beside `path` when it is first needed.
  Spool(std::string path, Files files) : path_(std::move(path)), files_(std::move(files)) {}

  void append(SpooledBody& body, std::string_view bytes);
  // Puts what was spooled in front of `tail`, and discards it. Returns 0 or an errno.
  int restore(SpooledBody& body, Buffer& tail);
  void discard(SpooledBody& body);

 private:
  std::string path_;
  Files files_;
  UniqueFd file_;
  std::size_t end_ = 0;
  std::size_t bytes_in_use_ = 0;
};

}  // namespace exec_server::recording
