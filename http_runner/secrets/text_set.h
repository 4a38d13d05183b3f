#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace exec_server {

// Finds any number of texts in one pass over a stream, with an Aho-Corasick automaton. A sample of
// every few bytes lets it leap over stretches where no text can begin.
class TextSet {
 public:
  // What a search remembers of the bytes so far. It begins at 0.
  using State = std::uint32_t;

  explicit TextSet(const std::vector<std::string>& texts);

  // Reads `bytes` from `at` until a text ends, and returns the size of the longest that ends
  // there, which may have begun in earlier bytes. Returns 0 once the bytes are used up.
  std::size_t find_next(std::string_view bytes, std::size_t& at, State& state) const;

  // How many of the last bytes could be the start of a text that has not ended.
  std::size_t open_size(State state) const { return nodes_[state].open_size; }

 private:
  static constexpr std::size_t kSampleSize = 4;
  static constexpr unsigned kSampleBits = 16;

  // Stands for a prefix of some text. Links to the root, which is 0, also mean "none".
  struct Node {
    State first_child = 0;
    State next_sibling = 0;
    State fallback = 0;  // the longest proper suffix that is a node too
    std::uint32_t match_size = 0;
    std::uint32_t open_size = 0;
    char byte = 0;
  };

  static std::size_t hash_sample(const char* bytes);

  void insert(std::string_view text);
  void link_fallbacks();
  State child_of(State parent, char byte) const;
  State step(State state, char byte) const;
  // The first offset from `at` on where a text could begin.
  std::size_t leap(std::string_view bytes, std::size_t at) const;

  std::vector<Node> nodes_{1};
  std::array<State, 256> first_steps_{};  // the root's children
  // Every text has at least this many bytes, and their runs of kSampleSize are in `samples_`.
  std::size_t window_ = 32;
  std::bitset<1U << kSampleBits> samples_;
};

}  // namespace exec_server
