#include "http_runner/secrets/scrubber.h"

#include <algorithm>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr char kMask = '*';

void mask_before(std::string& text, std::size_t end, std::size_t size) {
  size = std::min(size, end);
  std::fill_n(text.data() + end - size, size, kMask);
}

void mask_all(const TextSet& texts, std::string& text) {
  TextSet::State state = 0;
  std::size_t at = 0;
  for (;;) {
    const std::size_t size = texts.find_next(text, at, state);
    if (size == 0) return;
    mask_before(text, at, size);
  }
}

std::vector<std::string> in_lower_case(std::vector<std::string> texts) {
  for (std::string& text : texts) {
    text = to_lower(text);
  }
  return texts;
}

}  // namespace

Scrubber::Scrubber(const std::vector<std::string>& texts)
    : texts_(std::make_shared<TextSet>(texts)),
      lower_case_texts_(std::make_shared<TextSet>(in_lower_case(texts))) {}

void Scrubber::scrub(std::string& text) const { mask_all(*texts_, text); }

void Scrubber::scrub(Headers& headers) const {
  for (Header& header : headers) {
    mask_all(*lower_case_texts_, header.name);
    mask_all(*texts_, header.value);
  }
}

std::string_view Scrubber::feed(std::string_view piece) {
  std::size_t at = 0;
  std::size_t size = texts_->find_next(piece, at, state_);
  std::string_view bytes = piece;
  if (size > 0 || !tail_.empty()) {
    bytes = output_.assign(tail_).append(piece);
    for (; size > 0; size = texts_->find_next(piece, at, state_)) {
      mask_before(output_, tail_.size() + at, size);
    }
  }
  const std::size_t settled = bytes.size() - (may_delay_ ? texts_->open_size(state_) : 0);
  tail_ = bytes.substr(settled);
  return bytes.substr(0, settled);
}

std::string_view Scrubber::finish(bool is_cut_off) {
  output_ = is_cut_off ? std::string(tail_.size(), kMask) : tail_;
  tail_.clear();
  state_ = 0;
  return output_;
}

}  // namespace exec_server
