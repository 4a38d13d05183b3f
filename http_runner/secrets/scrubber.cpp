#include "http_runner/secrets/scrubber.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr char kMask = '*';

void mask_all(const TextSet& texts, std::string& text) {
  std::vector<TextSpan> spans;
  texts.find_all(text, spans);
  for (const TextSpan span : spans) {
    std::fill(text.data() + span.start, text.data() + span.end, kMask);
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
  const std::size_t passed = may_delay_ ? 0 : tail_.size();
  std::string_view bytes = tail_.empty() ? piece : output_.assign(tail_).append(piece);
  std::vector<TextSpan> spans;
  if (masked_in_tail_ > 0) spans.push_back({0, std::exchange(masked_in_tail_, 0)});
  texts_->find_all(bytes, spans);
  const std::size_t settled = bytes.size() - texts_->open_size(bytes);
  if (!spans.empty() && tail_.empty()) bytes = output_.assign(piece);
  tail_ = bytes.substr(settled);
  for (const TextSpan span : spans) {
    std::fill(output_.data() + span.start, output_.data() + span.end, kMask);
    if (span.start <= settled && span.end > settled + masked_in_tail_)
      masked_in_tail_ = span.end - settled;
  }
  return may_delay_ ? bytes.substr(0, settled) : bytes.substr(passed);
}

std::string_view Scrubber::finish(bool is_cut_off) {
  output_ = std::exchange(tail_, {});
  scrub(output_);
  std::fill_n(output_.begin(), is_cut_off ? output_.size() : masked_in_tail_, kMask);
  masked_in_tail_ = 0;
  return may_delay_ ? output_ : std::string_view();
}

}  // namespace exec_server
