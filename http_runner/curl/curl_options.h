#pragma once

#include <cstddef>
#include <cstdint>

namespace exec_server {

struct CurlOptions {
  bool offers_http2 = false;
  std::size_t max_lookups = 256;
  // Large reads make bulk transfers cheap, but each can hold up to 1 MiB for a client that has
  // stopped reading. Transfers beyond this many get small ones.
  std::size_t max_large_readers = 128;
  // Near this many, idle connections make way for new ones.
  std::size_t max_sockets = SIZE_MAX;
};

}  // namespace exec_server
