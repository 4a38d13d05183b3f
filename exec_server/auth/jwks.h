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

struct JwkSet {
  std::vector<PublicKey> keys;
  std::string faults;  // what is wrong with the keys that are weak or damaged; empty if none is
};

// Reads a JWK set, or one JWK. Keys that cannot be used, for whatever reason, are passed over, as
// RFC 7517 asks. Both throw ConfigError, also if no key is left.
JwkSet parse_jwks(std::string_view text);
JwkSet read_jwks_file(const std::string& path);

}  // namespace exec_server
