#pragma once

#include "exec_server/operator/desk.h"
#include "net/listener.h"
#include "support/json/reader.h"

namespace exec_server {

// The operator's way to the desk: JSON-RPC, one message a line. It shares nothing with the
// clients'.
class OperatorSocket {
 public:
  // With no `path`, it has a name that `watch` finds. Throws ConfigError.
  OperatorSocket(EventLoop& loop, Desk& desk, const std::string& path, std::string label);
  ~OperatorSocket();

 private:
  class Connection;

  EventLoop& loop_;
  Desk& desk_;
  std::string label_;
  JsonReader reader_;
  std::list<Connection> connections_;
  std::list<Listener> listeners_;
  UniqueFd marker_;
};

}  // namespace exec_server
