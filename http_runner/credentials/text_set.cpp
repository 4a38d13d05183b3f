#include "http_runner/credentials/text_set.h"

#include <algorithm>
#include <cstring>

namespace exec_server {
namespace {

constexpr std::size_t kSampleSize = 4;
constexpr std::size_t kStartSize = 8;

std::size_t hash_sample(const char* bytes) {
  std::uint32_t sample = 0;
  std::memcpy(&sample, bytes, kSampleSize);
  return sample * 0x9E3779B1U >> 16U;
}

}  // namespace

TextSet::TextSet(std::size_t shortest, unsigned start_bits)
    : window_(shortest), start_bits_(start_bits), starts_(std::size_t{1} << start_bits) {}

TextSet::TextSet(std::span<const std::string> texts) : TextSet(32, 16) {
  for (const std::string& text : texts) {
    if (!text.empty()) window_ = std::min(window_, text.size());
  }
  for (const std::string& text : texts) {
    if (!text.empty()) add(text);
  }
}

void TextSet::add(std::string_view text) {
  longest_ = std::max(longest_, text.size());
  first_bytes_[static_cast<unsigned char>(text.front())] = true;
  if (window_ >= kStartSize) starts_[hash_start(text.data())] = true;
  for (std::size_t at = 0; at + kSampleSize <= window_; ++at) {
    samples_[hash_sample(text.data() + at)] = true;
  }
  texts_.emplace(text);
}

std::optional<TextSpan> TextSet::find_next(std::string_view bytes, std::size_t at,
                                           Check check) const {
  for (; !texts_.empty() && (at = leap(bytes, at)) + window_ <= bytes.size(); ++at) {
    // A text that starts the rest sorts before it, and whatever lies between them starts the same.
    for (std::string_view rest = bytes.substr(at); rest.size() >= window_;) {
      const auto next = texts_.upper_bound(rest);
      if (next == texts_.begin()) break;
      const std::string& text = *std::prev(next);
      const auto shared =
          static_cast<std::size_t>(std::ranges::mismatch(text, rest).in1 - text.begin());
      if (shared == text.size() && (check == nullptr || check(bytes, at, shared)))
        return TextSpan{at, at + shared};
      rest = rest.substr(0, shared == text.size() ? shared - 1 : shared);
    }
  }
  return std::nullopt;
}

void TextSet::find_all(std::string_view bytes, std::vector<TextSpan>& found) const {
  const std::size_t known = found.size();
  for (auto span = find_next(bytes, 0); span; span = find_next(bytes, span->start + 1)) {
    if (found.size() == known || span->start >= found.back().end) found.push_back(*span);
    found.back().end = std::max(found.back().end, span->end);
  }
}

std::size_t TextSet::hash_start(const char* bytes) const {
  std::uint64_t start = 0;
  std::memcpy(&start, bytes, kStartSize);
  return start * 0x9E3779B97F4A7C15U >> (64 - start_bits_);
}

std::size_t TextSet::leap(std::string_view bytes, std::size_t at) const {
  const std::size_t last_sample = window_ - std::min(window_, kSampleSize);
  while (at < bytes.size()) {
    // A text that began anywhere from `at` up to the window's last sample would hold that sample.
    while (window_ >= kSampleSize && at + window_ <= bytes.size() &&
           !samples_[hash_sample(bytes.data() + at + last_sample)]) {
      at += last_sample + 1;
    }
    for (const std::size_t end = std::min(at + last_sample + 1, bytes.size()); at < end; ++at) {
      if (!first_bytes_[static_cast<unsigned char>(bytes[at])]) continue;
      if (std::min(window_, bytes.size() - at) < kStartSize || starts_[hash_start(&bytes[at])])
        return at;
    }
  }
  return at;
}

}  // namespace exec_server
