#pragma once

#include "exec_server/client.h"
#include "net/http_request_parser.h"
#include "protocol/url.h"

namespace exec_server::client {

// What a tool's requests mean on one way through the door. No I/O.
class DoorRoute {
 public:
  virtual ~DoorRoute() = default;

  // Where the request leads, or why it is refused.
  virtual Result<Url, Error> locate(const IncomingRequest& request) const = 0;
  // The Location that the tool gets, when the origin answered `request` with this one.
  virtual std::string relocate(const IncomingRequest& request, const Url& url,
                               const std::string& location) const = 0;
};

}  // namespace exec_server::client
