#include "http_runner/secrets/scrubber.h"

#include <algorithm>
#include <cstring>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr char kMask = '*';

// Unlike string_view::find(), memmem() stays fast when an origin repeats a text's first bytes.
std::size_t find_text(std::string_view bytes, std::string_view text, std::size_t from = 0) {
  if (bytes.size() < from + text.size()) return std::string_view::npos;
  const void* found = memmem(bytes.data() + from, bytes.size() - from, text.data(), text.size());
  if (found == nullptr) return std::string_view::npos;
  return static_cast<std::size_t>(static_cast<const char*>(found) - bytes.data());
}

void mask_text(std::string_view bytes, std::string_view text, std::string& output) {
  for (std::size_t at = find_text(bytes, text); at != std::string_view::npos;
       at = find_text(bytes, text, at + 1)) {
    output.replace(at, text.size(), text.size(), kMask);
  }
}

}  // namespace

void Scrubber::add(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (!text.empty()) texts_.emplace_back(text);
  }
}

void Scrubber::scrub(std::string& text) const {
  if (occurs_in(text)) mask(std::string(text), text);
}

void Scrubber::scrub(Headers& headers) const {
  for (Header& header : headers) {
    scrub(header.value);
    // A name has been put in lower case since the origin wrote it.
    for (const std::string_view text : texts_) {
      if (header.name.size() < text.size()) continue;
      mask_text(std::string(header.name), to_lower(text), header.name);
    }
  }
}

std::string_view Scrubber::feed(std::string_view piece) {
  if (tail_.empty() && !occurs_in(piece)) {
    const std::size_t size = piece.size() - undecided_tail_size(piece);
    masked_tail_ = tail_ = piece.substr(size);
    return piece.substr(0, size);
  }
  const std::string bytes = std::move(tail_.append(piece));
  output_.assign(masked_tail_).append(piece);
  mask(bytes, output_);
  const std::size_t size = bytes.size() - undecided_tail_size(bytes);
  tail_ = bytes.substr(size);
  masked_tail_ = output_.substr(size);
  return std::string_view(output_).substr(0, size);
}

std::string_view Scrubber::finish(bool is_cut_off) {
  output_ = is_cut_off ? std::string(tail_.size(), kMask) : masked_tail_;
  tail_.clear();
  masked_tail_.clear();
  return output_;
}

bool Scrubber::occurs_in(std::string_view bytes) const {
  return std::any_of(texts_.begin(), texts_.end(), [&](std::string_view text) {
    return find_text(bytes, text) != std::string_view::npos;
  });
}

void Scrubber::mask(std::string_view bytes, std::string& output) const {
  for (const std::string_view text : texts_) {
    mask_text(bytes, text, output);
  }
}

std::size_t Scrubber::undecided_tail_size(std::string_view bytes) const {
  std::size_t longest = 0;
  for (const std::string_view text : texts_) {
    const std::size_t first = bytes.size() - std::min(bytes.size(), text.size() - 1);
    for (std::size_t at = bytes.find(text.front(), first); at != std::string_view::npos;
         at = bytes.find(text.front(), at + 1)) {
      if (text.starts_with(bytes.substr(at))) longest = std::max(longest, bytes.size() - at);
    }
  }
  return longest;
}

}  // namespace exec_server
