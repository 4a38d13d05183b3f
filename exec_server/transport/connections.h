#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "net/event_loop.h"

namespace exec_server {

// A client's presence on any transport, as far as stopping the server is concerned.
class Connection {
 public:
  virtual ~Connection() = default;

  // Neither may remove a connection before it returns.
  virtual void begin_drain() = 0;  // close once nothing is in flight
  virtual void shut_down() = 0;    // fail what is in flight, and close

  // Whether stopping now would lose anything.
  virtual bool is_working() const = 0;
};

// Owns the connections, and tells when a drain has nothing left to wait for.
class Connections {
 public:
  // During a drain, `on_quiet` is told after each change whether none is working.
  Connections(EventLoop& loop, std::function<void(bool is_quiet)> on_quiet);

  void add(std::unique_ptr<Connection> connection);
  void remove(Connection& connection);  // destroys it
  void clear() { connections_.clear(); }

  void begin_drain();
  void shut_down();
  bool is_draining() const { return is_draining_; }
  // For a connection that may have stopped working.
  void notice_progress() {
    if (is_draining_) check_.schedule();
  }

 private:
  std::function<void(bool is_quiet)> on_quiet_;
  bool is_draining_ = false;

  Deferred check_;
  std::unordered_map<Connection*, std::unique_ptr<Connection>> connections_;
};

}  // namespace exec_server
