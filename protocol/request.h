#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/body.h"
#include "protocol/headers.h"
#include "protocol/url.h"

namespace exec_server {

constexpr std::size_t kMaxUrlSize = 64 * 1024;

// A header whose value the client does not hold: `prefix`, then the secret of that name.
struct SecretHeader {
  std::string name;
  std::string prefix;
  std::string secret;
};

// After the head of an upgrade's 101, or of a tunnel's 200, both bodies are the connection's raw
// bytes.
enum class RequestKind : std::uint8_t { ordinary, upgrade, tunnel };

// One validated HTTP request. What it views outlives it.
struct Request {
  // Roughly what holding it takes, with the body that it views.
  std::size_t memory_size() const {
    return url.path.size() + (url.query ? url.query->size() : 0) +
           exec_server::memory_size(headers) + body.bytes().size();
  }

  std::string method;  // in the client's own case
  Url url;             // its userinfo has become an authorization header
  Headers headers;     // without content-length and transfer-encoding, which are ours to set
  std::vector<SecretHeader> secret_headers;
  Body body;
  bool follows_redirects = true;
  bool decompress = true;
  bool keeps_spellings = false;  // of the names of headers, both ways
  bool is_redirect = false;      // an origin chose this URL, not the client
  RequestKind kind = RequestKind::ordinary;
};

struct ResponseHead {
  int status = 0;
  Headers headers;
  std::string status_text;  // the reason phrase
};

}  // namespace exec_server
