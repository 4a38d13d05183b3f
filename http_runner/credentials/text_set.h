#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace exec_server {

struct TextSpan {
  std::size_t start = 0;
  std::size_t end = 0;
};

inline std::string_view part_of(std::string_view text, TextSpan span) {
  return text.substr(span.start, span.end - span.start);
}

// Finds any number of texts in one pass. Filters pass over the places where none can begin, and
// the rest are looked up among the sorted texts.
class TextSet {
 public:
  using Check = bool (*)(std::string_view bytes, std::size_t start, std::size_t size);

  explicit TextSet(std::span<const std::string> texts = {});
  // For a set that grows large, of texts that are no shorter than `shortest`.
  explicit TextSet(std::size_t shortest) : TextSet(shortest, 20) {}

  void add(std::string_view text);
  bool is_empty() const { return texts_.empty(); }

  // At the first place from `at` on that has any, the longest text that passes `check`.
  std::optional<TextSpan> find_next(std::string_view bytes, std::size_t at,
                                    Check check = nullptr) const;
  // Appends every place where one stands. Those that overlap are joined.
  void find_all(std::string_view bytes, std::vector<TextSpan>& found) const;

 private:
  TextSet(std::size_t shortest, unsigned start_bits);

  std::size_t hash_start(const char* bytes) const;
  // The first offset from `at` on where a text could begin.
  std::size_t leap(std::string_view bytes, std::size_t at) const;

  std::set<std::string, std::less<>> texts_;
  std::size_t longest_ = 0;
  std::size_t window_;              // every text has at least this many bytes
  std::bitset<1U << 16U> samples_;  // by a hash of each 4 bytes in a text's window
  std::bitset<256> first_bytes_;
  unsigned start_bits_;
  std::vector<bool> starts_;  // by a hash of its first 8
};

}  // namespace exec_server
