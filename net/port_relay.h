#pragma once

#include <functional>
#include <list>
#include <memory>

#include "net/listener.h"

namespace exec_server {

// Carries raw bytes between our loopback and that of another network namespace, the inside.
class PortRelay {
 public:
  static constexpr std::size_t kMaxConnections = 1000;  // later ones are closed

  // Makes a non-blocking TCP socket of `domain` inside. Empty if it cannot.
  using MakeInsideSocket = std::function<UniqueFd(int domain)>;
  enum class Direction { outwards, inwards };

  PortRelay(EventLoop& loop, MakeInsideSocket make_inside_socket);
  ~PortRelay();

  // Joins each connection to `listening` with one to the same port of localhost on the other side.
  void listen(UniqueFd listening, std::uint16_t port, Direction direction);

  // Whether something that was sent from inside may not have been passed on yet.
  bool has_output() const;

 private:
  class Pair;

  EventLoop& loop_;
  MakeInsideSocket make_inside_socket_;
  std::list<std::shared_ptr<Pair>> pairs_;
  std::list<Listener> listeners_;
};

}  // namespace exec_server
