#include "http_runner/secrets/text_set.h"

#include <algorithm>
#include <cstring>

namespace exec_server {

TextSet::TextSet(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (!text.empty()) insert(text);
  }
  link_fallbacks();
  for (const std::string& text : texts) {
    for (std::size_t at = 0; at + kSampleSize <= std::min(window_, text.size()); ++at) {
      samples_[hash_sample(text.data() + at)] = true;
    }
  }
}

std::size_t TextSet::find_next(std::string_view bytes, std::size_t& at, State& state) const {
  while (true) {
    if (state == 0) at = leap(bytes, at);
    if (at == bytes.size()) return 0;
    state = step(state, bytes[at++]);
    if (const std::size_t size = nodes_[state].match_size; size > 0) return size;
  }
}

std::size_t TextSet::hash_sample(const char* bytes) {
  std::uint32_t sample = 0;
  std::memcpy(&sample, bytes, kSampleSize);
  return sample * 0x9E3779B1U >> (32 - kSampleBits);
}

void TextSet::insert(std::string_view text) {
  window_ = std::min(window_, text.size());
  State parent = 0;
  for (std::uint32_t depth = 0; depth < text.size(); ++depth) {
    const char byte = text[depth];
    State child = child_of(parent, byte);
    if (child == 0) {
      child = static_cast<State>(nodes_.size());
      nodes_.push_back({.next_sibling = nodes_[parent].first_child, .byte = byte});
      nodes_[parent].first_child = child;
      nodes_[parent].open_size = depth;
      if (parent == 0) first_steps_[static_cast<unsigned char>(byte)] = child;
    }
    parent = child;
  }
  nodes_[parent].match_size = static_cast<std::uint32_t>(text.size());
}

void TextSet::link_fallbacks() {
  // Breadth first, because a fallback is shorter than its node.
  std::vector<State> queue{0};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const State parent = queue[next];
    for (State child = nodes_[parent].first_child; child != 0; child = nodes_[child].next_sibling) {
      Node& node = nodes_[child];
      if (parent != 0) node.fallback = step(nodes_[parent].fallback, node.byte);
      node.match_size = std::max(node.match_size, nodes_[node.fallback].match_size);
      node.open_size = std::max(node.open_size, nodes_[node.fallback].open_size);
      queue.push_back(child);
    }
  }
}

TextSet::State TextSet::child_of(State parent, char byte) const {
  if (parent == 0) return first_steps_[static_cast<unsigned char>(byte)];
  State child = nodes_[parent].first_child;
  while (child != 0 && nodes_[child].byte != byte) {
    child = nodes_[child].next_sibling;
  }
  return child;
}

TextSet::State TextSet::step(State state, char byte) const {
  while (true) {
    const State child = child_of(state, byte);
    if (child != 0 || state == 0) return child;
    state = nodes_[state].fallback;
  }
}

std::size_t TextSet::leap(std::string_view bytes, std::size_t at) const {
  if (window_ < kSampleSize) return at;
  // A text that began anywhere from `at` up to the window's last sample would hold that sample.
  const std::size_t last_sample = window_ - kSampleSize;
  while (at + window_ <= bytes.size() && !samples_[hash_sample(bytes.data() + at + last_sample)]) {
    at += last_sample + 1;
  }
  return at;
}

}  // namespace exec_server
