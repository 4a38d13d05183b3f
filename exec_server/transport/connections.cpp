#include "exec_server/transport/connections.h"

#include <algorithm>

namespace exec_server {

Connections::Connections(EventLoop& loop, std::function<void(bool is_quiet)> on_quiet)
    : on_quiet_(std::move(on_quiet)), check_(loop, [this] {
        const auto is_working = [](const auto& entry) { return entry.first->is_working(); };
        on_quiet_(std::none_of(connections_.begin(), connections_.end(), is_working));
      }) {}

void Connections::add(std::unique_ptr<Connection> connection) {
  Connection* key = connection.get();
  connections_.emplace(key, std::move(connection));
}

void Connections::remove(Connection& connection) {
  const auto removed = connections_.extract(&connection);
  notice_progress();
}

void Connections::begin_drain() {
  is_draining_ = true;
  for (const auto& entry : connections_) {
    entry.first->begin_drain();
  }
  notice_progress();
}

void Connections::shut_down() {
  for (const auto& entry : connections_) {
    entry.first->shut_down();
  }
  notice_progress();
}

}  // namespace exec_server
