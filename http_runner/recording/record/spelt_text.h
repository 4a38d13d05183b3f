#pragma once

#include <span>

#include "http_runner/recording/record/text_spans.h"

namespace exec_server::recording {

// A text that a model sends a few characters at a time, each in a string of one JSON event. The
// tokens that come with log probabilities spell one too.
class SpeltText {
 public:
  // Each source is a body of events, or a WebSocket's message.
  static std::vector<SpeltText> all_in(std::span<const std::string_view> sources);

  // With JSON's escapes, as it would stand in one string.
  std::string_view text() const { return text_; }

  // Deals an edit of text() out to the strings that it touches, as edits of each source.
  void spread(const Edit& edit, std::span<std::vector<Edit>> edits_of_sources) const;

 private:
  class Reader;
  struct Part {
    TextSpan span;  // in text()
    std::size_t source = 0;
    TextSpan in_source;        // the inside of its string, or all the log probabilities around it
    std::string_view emptied;  // what takes the place of those
  };

  std::string text_;
  std::vector<Part> parts_;
};

}  // namespace exec_server::recording
