#pragma once

#include <memory>
#include <string>

#include "http_runner/credentials/text_set.h"
#include "support/result.h"

namespace re2 {
class RE2;
}

namespace exec_server::recording {

// A regular expression that a user wrote. Where it has a group, the first one is what it finds.
class Pattern {
 public:
  static Result<Pattern> parse(const std::string& text);

  const std::string& text() const;
  void find_all(std::string_view text, std::vector<TextSpan>& found) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

std::optional<Error> add_pattern(std::vector<Pattern>& patterns, const std::string& text);

}  // namespace exec_server::recording
