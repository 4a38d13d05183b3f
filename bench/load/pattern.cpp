#include "bench/load/pattern.h"

#include <stdexcept>

#include "protocol/base64.h"

namespace exec_server::bench {

Pattern::Pattern(std::string block) : block_(std::move(block)) {
  if (block_.empty() || block_.size() % 3 != 0) {
    throw std::runtime_error("the pattern's size must be a multiple of three");
  }
  for (std::size_t phase = 0; phase < encoded_.size(); ++phase) {
    encoded_[phase] = to_base64(bytes(phase, block_.size()));
  }
}

std::string Pattern::bytes(std::size_t offset, std::size_t size) const {
  std::string result;
  while (result.size() < size) {
    result.append(block_, (offset + result.size()) % block_.size(), size - result.size());
  }
  return result;
}

std::optional<std::size_t> Pattern::match(std::size_t offset, std::string_view base64) const {
  if (base64.size() % 4 != 0) return std::nullopt;
  const std::size_t padding = base64.ends_with("==") ? 2 : base64.ends_with('=') ? 1 : 0;
  const std::size_t size = base64.size() / 4 * 3 - padding;
  if (padding > 0) {
    if (!base64.ends_with(to_base64(bytes(offset + size - size % 3, size % 3)))) {
      return std::nullopt;
    }
    base64.remove_suffix(4);
  }
  const std::string_view period = encoded_[offset % 3];
  for (std::size_t start = offset % block_.size() / 3 * 4; !base64.empty(); start = 0) {
    const std::string_view expected = period.substr(start, base64.size());
    if (!base64.starts_with(expected)) return std::nullopt;
    base64.remove_prefix(expected.size());
  }
  return size;
}

}  // namespace exec_server::bench
