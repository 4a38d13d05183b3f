#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "tests/common/process.h"
#include "tests/common/temp_dir.h"
#include "tests/common/websocket.h"

namespace exec_server::test {

// Signs with HMAC-SHA256 whatever `header` says, and adds no claim.
std::string sign_jwt(const nlohmann::json& claims, const std::string& key,
                     const nlohmann::json& header = {{"alg", "HS256"}, {"typ", "JWT"}});

// Seconds since 1970, `offset` seconds from now.
std::int64_t unix_time(std::int64_t offset = 0);

ConnectOptions bearer(const std::string& token);

// A signing key in a file:
//   Server server(issuer.flags());
//   RpcClient ci(server.url(), issuer.as("ci"));
class JwtIssuer {
 public:
  const std::string& key() const { return key_; }
  // Those that make a server trust this issuer, and then `more`.
  Arguments flags(const Arguments& more = {}) const;
  // With a token that is good for an hour.
  ConnectOptions as(const std::string& subject) const;

 private:
  std::string key_ = "a made-up signing key, long enough for HS256";
  TempDir files_;
  std::string key_file_ = files_.write("key", key_ + "\n");
};

}  // namespace exec_server::test
