#include "http_runner/secrets/scrubber.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr char kMask = '*';

// What tokens are made of, also in base64, in a URL and in JSON.
bool is_of_a_word(char c) {
  return is_letter(c) || is_digit(c) ||
         std::string_view("-._~+/=%\\").find(c) != std::string_view::npos;
}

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
      lower_case_texts_(std::make_shared<TextSet>(in_lower_case(texts))) {
  for (const std::string& text : texts) {
    longest_ = std::max(longest_, text.size());
    are_words_ = are_words_ && std::ranges::all_of(text, is_of_a_word);
  }
}

std::size_t Scrubber::open_size(std::string_view bytes) const {
  const auto can_be_in_a_text = [&](char c) {
    return are_words_ ? is_of_a_word(c) : c != '\n' && c != '\r';
  };
  std::size_t size = 0;
  while (size < bytes.size() && size + 1 < longest_ &&
         can_be_in_a_text(bytes[bytes.size() - 1 - size])) {
    ++size;
  }
  return size;
}

void Scrubber::scrub(std::string& text) const { mask_all(*texts_, text); }

void Scrubber::scrub(Headers& headers) const {
  for (Header& header : headers) {
    mask_all(*lower_case_texts_, header.name);
    mask_all(*texts_, header.value);
  }
}

std::string_view Scrubber::feed(std::string_view piece) {
  std::string_view bytes = tail_.empty() ? piece : output_.assign(tail_).append(piece);
  std::vector<TextSpan> spans;
  if (masked_in_tail_ > 0) spans.push_back({0, std::exchange(masked_in_tail_, 0)});
  texts_->find_all(bytes, spans);
  const std::size_t settled = bytes.size() - open_size(bytes);
  if (!spans.empty() && tail_.empty()) bytes = output_.assign(piece);
  tail_ = bytes.substr(settled);
  for (const TextSpan span : spans) {
    std::fill(output_.data() + span.start, output_.data() + span.end, kMask);
    if (span.start <= settled && span.end > settled + masked_in_tail_)
      masked_in_tail_ = span.end - settled;
  }
  return bytes.substr(0, settled);
}

std::string_view Scrubber::finish(bool is_cut_off) {
  output_ = std::exchange(tail_, {});
  scrub(output_);
  std::fill_n(output_.begin(), is_cut_off ? output_.size() : masked_in_tail_, kMask);
  masked_in_tail_ = 0;
  return output_;
}

}  // namespace exec_server
