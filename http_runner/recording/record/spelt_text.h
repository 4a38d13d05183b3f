#pragma once

#include <span>

#include "http_runner/recording/record/text_spans.h"

namespace exec_server::recording {

// A text that a model sends a few characters at a time, each in a string of one JSON event.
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
    std::size_t start_in_source = 0;
  };

  std::string text_;
  std::vector<Part> parts_;
};

}  // namespace exec_server::recording
