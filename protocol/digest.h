#pragma once

#include <openssl/sha.h>

#include <string>
#include <string_view>

namespace exec_server {

// The 32 bytes.
inline std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

}  // namespace exec_server
