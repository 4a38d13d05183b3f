#pragma once

#include <map>
#include <string>
#include <vector>

#include "http_runner/recording/record/text_spans.h"

namespace exec_server::recording {

// The credentials that a recording has met so far. Finding them all takes one pass over a text.
class KnownValues {
 public:
  // A shorter value could stand in a text by chance.
  static constexpr std::size_t kShortest = 8;
  // One of this length cannot, so it counts also inside a longer word.
  static constexpr std::size_t kUnmistakable = 16;

  // Returns whether the value is one that can be looked for. Its first `label_size` bytes must
  // stand before the credential, but are no part of it.
  bool add(std::string_view value, std::size_t label_size = 0);
  // Forgets all if they have outgrown their limit. For the time between two entries.
  void make_room();

  // Appends the places where one stands as a whole value.
  void find(std::string_view text, std::vector<TextSpan>& found) const;

 private:
  static constexpr std::size_t kFilterBits = std::size_t{1} << 20U;

  void insert(std::string_view form, std::size_t label_size);
  TextSpan longest_at(std::string_view text, std::size_t at) const;

  std::map<std::string, std::size_t, std::less<>> forms_;  // to the size of the label
  std::size_t size_ = 0;
  std::vector<bool> starts_ = std::vector<bool>(kFilterBits);  // by a hash of the first 8 bytes
};

}  // namespace exec_server::recording
