#pragma once

#include <array>
#include <string_view>

#include "protocol/url.h"

namespace exec_server {

// The origins whose last handshake did not choose HTTP/2. This is only a hint, since a wrong
// answer costs no more than a wait or a connection, so one origin may push out another.
class Http1Origins {
 public:
  bool contains(const Url& url) const {
    const std::size_t hash = hash_of(url);
    return hashes_[hash % kSlots] == hash;
  }

  void note(const Url& url, bool has_declined) {
    const std::size_t hash = hash_of(url);
    if (has_declined || contains(url)) hashes_[hash % kSlots] = has_declined ? hash : 0;
  }

 private:
  static constexpr std::size_t kSlots = 1024;

  static std::size_t hash_of(const Url& url) {
    return std::hash<std::string_view>()(url.host) + url.port;
  }

  std::array<std::size_t, kSlots> hashes_{};
};

}  // namespace exec_server
