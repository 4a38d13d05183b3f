#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct evp_pkey_st;

namespace exec_server {

// A key that verifies JWTs of one algorithm.
struct PublicKey {
  // `signature` is as in a JWT, decoded.
  bool verifies(std::string_view content, std::string_view signature) const;

  std::string id;              // its `kid`; may be empty
  std::string_view algorithm;  // RS256, ES256 or EdDSA
  std::shared_ptr<evp_pkey_st> key;
};

// Reads a JWK set, or one JWK. Keys for other uses and algorithms are passed over, as RFC 7517
// asks. Throws ConfigError, also if none is left.
std::vector<PublicKey> read_jwks_file(const std::string& path);

}  // namespace exec_server
