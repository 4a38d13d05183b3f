#pragma once

#include "client/door/door_route.h"
#include "client/session/client_session.h"
#include "net/listener.h"
#include "support/log.h"

namespace exec_server::client {

class ToolConnection;

struct DoorOptions {
  std::optional<std::chrono::milliseconds> timeout;
  std::optional<std::chrono::milliseconds> idle_timeout;
  std::size_t max_connections = 1000;
};

// HTTP from tools in, calls to the server out. Destroying it cuts what is under way.
class Door {
 public:
  // For the bodies of all requests that have no response yet.
  static constexpr std::size_t kMaxUploadBytes = 256 * kMiB;

  Door(EventLoop& loop, ClientSession& session, Log& log, const DoorOptions& options);
  ~Door();

  // Returns the endpoint really bound, or throws ConfigError. `route` must outlive the door.
  TcpEndpoint listen(const TcpEndpoint& endpoint, const DoorRoute& route);

 private:
  friend class ToolConnection;

  void accept(UniqueFd socket, bool is_last_resort, const DoorRoute& route);

  EventLoop& loop_;
  ClientSession& session_;
  Log& log_;
  DoorOptions options_;
  std::size_t upload_bytes_ = 0;
  std::list<std::unique_ptr<ToolConnection>> connections_;
  std::list<Listener> listeners_;
};

}  // namespace exec_server::client
