#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/headers.h"

namespace exec_server {

// Overwrites given texts with as many asterisks, in whole strings or in one stream.
class Scrubber {
 public:
  Scrubber() = default;
  explicit Scrubber(const std::vector<std::string>& texts) { add(texts); }

  // The texts must outlive the scrubber.
  void add(const std::vector<std::string>& texts);

  void scrub(std::string& text) const;
  void scrub(Headers& headers) const;

  // Returns what of the stream can go on, which may be nothing. Only a tail that could be the
  // start of a text is held back. The view is good until the next call, and while `piece` is.
  std::string_view feed(std::string_view piece);
  // Returns the tail. That of a stream that was cut off is masked, as it may be most of a text.
  std::string_view finish(bool is_cut_off = false);

 private:
  bool occurs_in(std::string_view bytes) const;
  // Masks in `output` each place where `bytes` has a text.
  void mask(std::string_view bytes, std::string& output) const;
  std::size_t undecided_tail_size(std::string_view bytes) const;

  std::vector<std::string_view> texts_;
  // Texts may overlap, so the tail is kept both as it came and as it will leave.
  std::string tail_;
  std::string masked_tail_;
  std::string output_;
};

}  // namespace exec_server
