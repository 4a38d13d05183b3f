#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "http_runner/credentials/stand_in.h"

namespace exec_server {

// Where a value first stood.
struct Sighting {
  std::uint64_t seed = 0;       // for its stand-in; 0 until a response has had it
  std::uint64_t order = 0;      // of that entry
  bool is_from_origin = false;  // so a client in replay will have the stand-in for it
};

// The credentials that a recording has met so far.
class KnownValues {
 public:
  struct Value {
    std::string label;  // what the user is told of it
    Sighting first;
    std::string stand_in;
    bool counts_anywhere = false;
    bool is_guess = true;  // it has had only vague names
  };

  // A shorter value could stand in a text by chance.
  static constexpr std::size_t kShortest = 8;

  // Returns it as it is known now, which is as it was if it is not new.
  Value& add(std::string_view value, std::string_view label, const Sighting& first);
  // From now on find() finds it, also in base64.
  void count_anywhere(std::string_view value);
  Value* lookup(std::string_view value);
  // Grows with each thing that is learnt.
  std::size_t news() const { return news_; }
  // Forgets all if they have outgrown their limit. For the time between two entries.
  void make_room();

  // Appends the places where one that counts anywhere stands as a whole value.
  void find(std::string_view text, std::vector<TextSpan>& found) const;

  // No other value has the same, unless they are too short to differ.
  const std::string& stand_in_for(std::string_view text, Value& value);

 private:
  std::map<std::string, Value, std::less<>> values_;
  std::unordered_set<std::string> stand_ins_;
  TextSet forms_ = TextSet(kShortest);
  std::size_t size_ = 0;
  std::size_t news_ = 0;
};

// Remembers who first sent each long word that could be a part of a token. A value may turn out to
// be a credential only later, and what takes its place in a request depends on that.
class Sightings {
 public:
  void add(std::string_view text, Sighting sighting);
  std::optional<Sighting> of(std::string_view value) const;

 private:
  std::unordered_map<std::size_t, Sighting> by_hash_;
};

// With kRedacted in place of each of `secrets`.
std::string hide_secrets(std::string_view text, const TextSet& secrets);

}  // namespace exec_server
