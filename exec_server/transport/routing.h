#pragma once

#include "exec_server/auth/authenticator.h"
#include "exec_server/transport/responder.h"

// Decides from the head of a request where it goes and whether it may. No I/O.
namespace exec_server {

enum class Entrance : std::uint8_t {
  ready,
  metrics,
  preflight,
  websocket,
  rpc,
  acp_post,
  acp_get,
  acp_delete,
};

struct Admission {
  Entrance entrance = Entrance::ready;
  Identity identity;
  Headers headers;  // that the answer to a preflight needs
  std::optional<TimePoint> closes_at;
};

class Router {
 public:
  // Throws ConfigError.
  Router(const Authenticator& authenticator, const std::vector<std::string>& allowed_origins);

  // For every answer to this request, refusals included.
  Headers cors_headers(const IncomingRequest& request) const;

  // `is_loopback_tcp` describes the listener.
  Result<Admission, Rejection> admit(const IncomingRequest& request, bool is_loopback_tcp) const;

 private:
  bool allows_origin(const IncomingRequest& request) const;

  const Authenticator& authenticator_;
  std::vector<std::string> allowed_origins_;
};

}  // namespace exec_server
