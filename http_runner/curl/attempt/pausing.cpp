#include "http_runner/curl/attempt/pausing.h"

#include <utility>

namespace exec_server {

// We prefer to pause between reads: libcurl drops what it holds for us if the transfer fails.
bool Pausing::takes_unwanted(std::size_t size) {
  if (unwanted_bytes_ > kGraceBytes) {
    held_.receiving = true;
    return false;
  }
  unwanted_bytes_ += size;
  return true;
}

std::optional<Pausing::Halves> Pausing::next_change(bool is_reader_full, bool lacks_body) {
  // A paused upload would keep libcurl from ending, also once a refusal has made it give that up.
  const bool waits_for_body = !std::exchange(has_new_head_, false) && held_.sending && lacks_body;
  // libcurl would try to write to a peer that has gone for as long as it may not read.
  const Halves wanted{.receiving = is_reader_full,
                      .sending = waits_for_body || (is_reader_full && has_peer_gone_)};
  if (!is_reader_full) unwanted_bytes_ = 0;
  if (std::exchange(held_, wanted) == wanted) return std::nullopt;
  return wanted;
}

}  // namespace exec_server
