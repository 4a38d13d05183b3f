#include "client/door/door.h"

#include "client/door/tool_connection.h"

namespace exec_server::client {

Door::Door(EventLoop& loop, ClientSession& session, Log& log, const DoorOptions& options)
    : loop_(loop), session_(session), log_(log), options_(options) {}

Door::~Door() = default;

TcpEndpoint Door::listen(const TcpEndpoint& endpoint, const DoorRoute& route) {
  listeners_.emplace_back(loop_, endpoint, [this, &route](UniqueFd socket, bool is_last_resort) {
    accept(std::move(socket), is_last_resort, route);
  });
  return {endpoint.address, listeners_.back().port()};
}

void Door::accept(UniqueFd socket, bool is_last_resort, const DoorRoute& route) {
  std::optional<Error> refusal;
  if (is_last_resort) {
    refusal.emplace(ErrorKind::overloaded, "the bridge is out of file descriptors", false);
  } else if (const std::size_t most = options_.max_connections; connections_.size() >= most) {
    refusal.emplace(ErrorKind::overloaded,
                    fmt::format("the bridge has reached --max-connections {}", most), false);
  }
  const auto place = connections_.emplace(connections_.end());
  *place = std::make_unique<ToolConnection>(*this, route, std::move(socket), std::move(refusal),
                                            [this, place] { connections_.erase(place); });
}

}  // namespace exec_server::client
