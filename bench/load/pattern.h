#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace exec_server::bench {

// Every body in the benchmark is the start of one block of bytes repeated without end, so that
// any piece can be checked in its base64 form, at the speed of memcmp().
class Pattern {
 public:
  // The block's size must be a multiple of three.
  explicit Pattern(std::string block);

  std::string bytes(std::size_t offset, std::size_t size) const;

  // How many bytes `base64` stands for, if they are the ones at `offset`.
  std::optional<std::size_t> match(std::size_t offset, std::string_view base64) const;

 private:
  std::string block_;
  std::array<std::string, 3> encoded_;  // one period, starting at each place in a group of three
};

}  // namespace exec_server::bench
