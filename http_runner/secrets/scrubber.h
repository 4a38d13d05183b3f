#pragma once

#include <memory>

#include "http_runner/credentials/text_set.h"
#include "protocol/headers.h"

namespace exec_server {

// Overwrites given texts with as many asterisks, in whole strings or in one stream. A copy is
// cheap, and has a stream of its own.
class Scrubber {
 public:
  explicit Scrubber(const std::vector<std::string>& texts);

  void scrub(std::string& text) const;
  void scrub(Headers& headers) const;

  // Returns what of the stream can go on, which may be nothing. The last word waits, whether or not
  // it begins a text, since that would tell a client who chose it. The view is good until the next
  // call, and while `piece` is.
  std::string_view feed(std::string_view piece);
  // Returns the tail. That of a stream that was cut off is masked, as it may be most of a text.
  std::string_view finish(bool is_cut_off = false);

 private:
  std::size_t open_size(std::string_view bytes) const;

  std::shared_ptr<const TextSet> texts_;
  // A header's name has been put in lower case since the origin wrote it.
  std::shared_ptr<const TextSet> lower_case_texts_;
  std::size_t longest_ = 0;
  bool are_words_ = true;           // or else a whole line waits
  std::string tail_;                // as it came
  std::size_t masked_in_tail_ = 0;  // by a text that began before it
  std::string output_;
};

}  // namespace exec_server
