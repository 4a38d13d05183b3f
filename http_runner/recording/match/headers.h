#pragma once

#include <cstdint>
#include <vector>

#include "protocol/headers.h"

// Headers that need not match, but that tell the answers to equal requests apart.
namespace exec_server::recording {

// Times, counters, and the ids of requests, traces and machines.
bool differs_between_runs(const Header& header);

class HeaderPrint {
 public:
  HeaderPrint() = default;
  explicit HeaderPrint(const Headers& headers);

  std::size_t hash() const;
  // How far `asked` is from these, which a response with the header `vary` answered.
  std::size_t distance(const HeaderPrint& asked, const Headers& response) const;

 private:
  std::vector<std::pair<std::size_t, std::size_t>> hashes_;  // of each name and value, sorted
};

}  // namespace exec_server::recording
