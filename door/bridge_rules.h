#pragma once

#include "door/door_route.h"
#include "net/listener.h"

// How the bridge maps requests to its base URL, and responses back. No I/O.
namespace exec_server::client {

struct BridgeRoute final : DoorRoute {
  explicit BridgeRoute(Url to) : base(std::move(to)) {}

  Result<Url, Error> locate(IncomingRequest& request) const override;
  std::string relocate(const IncomingRequest& request, const Url& url,
                       const std::string& location) const override;

  Url base;
  TcpEndpoint endpoint;  // the bridge's own
};

// The reason to refuse a request that a web page may have caused.
std::optional<Error> check_caller(const Headers& headers);

// Where a request's target leads. It never leaves the base, however the origin reads the path.
Result<Url, Error> url_for_target(const Url& base, std::string_view target);

// A Location that answered a request for `asked`: at `bridge_origin` if it lies under the base,
// and otherwise absolute, so that the tool does not take it for one of the bridge's.
std::string rewrite_location(const Url& base, const Url& asked, const std::string& location,
                             const std::string& bridge_origin);

}  // namespace exec_server::client
