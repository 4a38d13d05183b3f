#pragma once

#include <memory>
#include <string>

#include "exec_server/client.h"
#include "protocol/url.h"
#include "support/clock.h"
#include "support/result.h"

struct ssl_ctx_st;
struct ssl_st;

namespace exec_server::client {

// The server to talk to: the options and the environment, checked, and with their files read.
struct ServerTarget {
  // Throws Error with the kind `configuration`.
  static ServerTarget from(const ClientOptions& options);

  // Reads the token file again, since tokens are rotated.
  Result<std::string> current_token() const;
  // A session that verifies the server's name, or null if memory has run out.
  ssl_st* new_tls_session() const;

  std::string name;         // for messages, so without a query
  std::string socket_path;  // set for unix://
  Url url;                  // with http for ws, and https for wss
  std::string token;
  std::string token_file;           // empty if there is none, or if it can be read only once
  std::shared_ptr<ssl_ctx_st> tls;  // set for wss://
  Duration connect_timeout{};
  std::size_t max_message_size = 0;
};

}  // namespace exec_server::client
