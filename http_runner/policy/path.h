#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace exec_server::policy {

// A URL's path, or a rule's prefix. Origins disagree about encoded slashes, backslashes, doubled
// slashes, `;` and more, so there are two comparisons, and each errs toward refusing.
class Path {
 public:
  static Result<Path> parse_prefix(std::string_view text);

  // `canonical` is as in Url::path.
  explicit Path(std::string_view canonical);

  // For what grants: however an origin reads this path, it is at or below `prefix`.
  bool is_surely_under(const Path& prefix) const;
  // For what denies: some origin could read it so.
  bool may_be_under(const Path& prefix) const;

  bool is_root() const { return segments_.empty(); }
  bool is_ambiguous() const { return ambiguous_end_ > 0 || is_unreadable_; }
  // Unless this path is ambiguous, the two comparisons are plain prefix tests on these.
  const std::vector<std::string>& segments() const { return segments_; }
  const std::vector<std::string>& words() const { return words_; }

 private:
  void split_into_words(std::string text);

  std::vector<std::string> segments_;  // decoded once
  std::size_t ambiguous_end_ = 0;      // the segments from here on have only one reading
  // What is left after all that any origin does: decoded fully, cut at every kind of separator,
  // and in lower case.
  std::vector<std::string> words_;
  bool is_unreadable_ = false;  // so odd that it could mean anything
};

}  // namespace exec_server::policy
