#pragma once

#include <list>

#include "net/fd_watch.h"
#include "net/listener.h"
#include "sandbox/network/name_stream.h"

namespace exec_server::client {

// Serves a NameBook on a bound UDP socket.
class UdpNameServer {
 public:
  UdpNameServer(EventLoop& loop, NameBook& names, UniqueFd socket);

 private:
  bool answer_one();

  NameBook& names_;
  UniqueFd socket_;
  FdWatch watch_;
};

// The same on a listening TCP socket.
class TcpNameServer {
 public:
  static constexpr std::size_t kMaxConnections = 256;  // beyond that, the oldest is closed

  TcpNameServer(EventLoop& loop, NameBook& names, UniqueFd listening);

 private:
  struct Asker {
    Asker(NameBook& names, UniqueFd accepted) : socket(std::move(accepted)), stream(names) {}

    UniqueFd socket;
    NameStream stream;
    std::optional<FdWatch> watch;
  };

  void accept(EventLoop& loop, UniqueFd socket);
  static bool answer_some(Asker& asker);

  NameBook& names_;
  std::list<Asker> askers_;
  Listener listener_;
};

}  // namespace exec_server::client
