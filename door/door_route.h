#pragma once

#include "exec_server/client.h"
#include "net/http_request_parser.h"
#include "protocol/url.h"

namespace exec_server::client {

class CertificateAuthority;

// What a tool's requests mean on one way through the door. No I/O.
class DoorRoute {
 public:
  virtual ~DoorRoute() = default;

  // Where the request leads, or why it is refused. It may amend the request's headers.
  virtual Result<Url, Error> locate(IncomingRequest& request) const = 0;
  // The Location that the tool gets, when the origin at `url` answered with this one.
  virtual std::string relocate(const IncomingRequest& /*request*/, const Url& /*url*/,
                               const std::string& location) const {
    return location;
  }
  // Who vouches for the host of a CONNECT. Null if this route takes none.
  virtual CertificateAuthority* certificate_authority() const { return nullptr; }
};

}  // namespace exec_server::client
