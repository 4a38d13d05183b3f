#pragma once

#include "exec_server/client.h"

namespace exec_server::client {

// Exit statuses. The numbers below 100 are curl's.
enum class FetchStatus {
  unsupported_scheme = 1,
  usage = 2,
  bad_url = 3,
  dns = 6,
  connect = 7,
  weird_reply = 8,
  partial_body = 18,
  http_error = 22,
  write_error = 23,
  read_error = 26,
  timeout = 28,
  tls_handshake = 35,
  too_many_redirects = 47,
  empty_reply = 52,
  tls_certificate = 60,
  bad_encoding = 61,
  too_large = 63,
  proxy = 97,
  denied = 120,
  no_server = 121,
  other = 122,
};

struct FetchFailure {
  static FetchFailure from(const Error& error);

  FetchStatus status = FetchStatus::other;
  std::string message;
};

}  // namespace exec_server::client
