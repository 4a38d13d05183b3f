#pragma once

#include "http_runner/secrets/aws/keys.h"
#include "protocol/request.h"

// Signature Version 4. libcurl's does not fit: that of 7.88 neither sorts a query nor takes the
// hash of a body that streams. No I/O.
namespace exec_server::aws {

constexpr std::size_t kMaxHashedBody = 128 * kMiB;

// What is kept of a tool's own signature.
struct Scope {
  std::string region;
  std::string service;
  std::vector<std::string> headers;
};

// Nothing if the tool has not signed. The error says why it is not signed again. `is_named` says
// that the secret has the request's host without a wildcard.
Result<std::optional<Scope>> read_scope(const Request& request, bool is_named);

// Whether sign() needs all of the body.
bool hashes_body(const Request& request);

// In place of the tool's signature, date and token.
void sign(Request& request, const Scope& scope, const Keys& keys,
          std::chrono::system_clock::time_point now);

}  // namespace exec_server::aws
