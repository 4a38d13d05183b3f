#pragma once

#include "http_runner/credentials/text_set.h"

namespace exec_server {

// Stands for a value that was kept out of the file. It needs no escaping in a URL or in JSON.
constexpr std::string_view kRedacted = "__REDACTED__";

// The credentials that a recording has met so far.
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
  void insert(std::string_view form, std::size_t label_size);

  TextSet forms_ = TextSet(kShortest);
  std::size_t size_ = 0;
};

// With kRedacted in place of each of `secrets`.
std::string hide_secrets(std::string_view text, const TextSet& secrets);

}  // namespace exec_server
