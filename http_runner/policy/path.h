#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace exec_server::policy {

// A URL's path, or a rule's prefix. Origins disagree about encoded slashes, backslashes, doubled
// slashes, `;` and more, so there are two comparisons, and each errs toward refusing.
class Path {
 public:
  // In `text`, a segment that is `*` stands for any one segment.
  static Result<Path> parse_prefix(std::string_view text);

  // `canonical` is as in Url::path_as_sent().
  explicit Path(std::string_view canonical);

  // For what grants: however an origin reads this path, it is at or below `prefix`.
  bool is_surely_under(const Path& prefix) const;
  // For what denies: some origin could read it so.
  bool may_be_under(const Path& prefix) const;
  // Whether `prefix` can be at or below this path.
  bool leads_to(const Path& prefix) const;

  bool is_root() const { return segments_.empty(); }
  bool is_ambiguous() const { return is_ambiguous_ || is_unreadable_; }
  bool holds(char c) const;

  // For an index: a path that is not ambiguous can be under a prefix only if it begins with these
  // of the prefix. They end before the first `*`.
  std::span<const std::string> leading_segments() const;
  std::span<const std::string> leading_words() const;

 private:
  enum class SegmentKind : std::uint8_t {
    plain,      // every origin takes it for one segment
    splitting,  // some split it, as at %2f, but it leads only downwards
    climbing,   // some could take it for a way up or out
    wildcard,
    dot,   // some drop it
    dots,  // some drop the one before it too
  };

  Path(std::string_view canonical, bool is_prefix);

  static SegmentKind kind_of(std::string_view decoded);
  void add_words(std::string_view segment);

  std::vector<std::string> segments_;  // decoded once
  std::vector<SegmentKind> kinds_;     // one for each
  // What is left after all that any origin does: decoded fully, cut at every kind of separator,
  // and in lower case. A wildcard is an empty word.
  std::vector<std::string> words_;
  bool is_ambiguous_ = false;
  bool is_unreadable_ = false;  // so odd that it could mean anything
};

}  // namespace exec_server::policy
