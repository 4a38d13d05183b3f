#pragma once

#include <sys/random.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace exec_server {

// At most 256 bytes, fit for a key. Throws std::system_error.
inline std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (::getentropy(bytes.data(), count) != 0)
    throw std::system_error(errno, std::generic_category(), "there is no source of randomness");
  return bytes;
}

}  // namespace exec_server
