#pragma once

#include <list>

#include "exec_server/drain.h"
#include "exec_server/process_resources.h"
#include "exec_server/reload.h"
#include "exec_server/transport/http_front.h"
#include "http_runner/chain.h"
#include "net/signal_watch.h"

namespace exec_server {

// Puts the parts together, accepts connections and acts on signals.
class Server {
 public:
  // Binds the listeners. Throws ConfigError.
  Server(const ServerOptions& options, Log& log);
  ~Server();

  const std::vector<std::string>& urls() const { return urls_; }

  // Serves until told to stop, and returns the exit status.
  int run();

 private:
  void listen(ListenAddress address);
  void accept(const ListenAddress& address, UniqueFd socket, bool is_last_resort);
  std::string metrics();

  void on_signal(int signal);
  void apply(const Reloaded& reloaded);
  void announce(const policy::Policy& policy);
  void on_quiet();

  const ServerOptions& options_;
  Log& log_;
  std::vector<ListenAddress> addresses_;
  Authenticator authenticator_;
  Router router_;
  TlsIdentity tls_;
  std::shared_ptr<const policy::Policy> policy_;  // until the chain has it
  std::size_t descriptors_ = claim_descriptors();

  EventLoop loop_;
  SignalWatch signals_;
  MemoryTrimmer trimmer_;
  Chain chain_;
  Services services_;
  Connections connections_;
  AcpEndpoint acp_;
  FrontServices front_services_;
  std::list<Listener> listeners_;
  std::vector<std::string> urls_;

  int stop_signals_ = 0;
  Drain drain_;
  Worker<InForce> reloader_;  // signals that come during a load make one more
};

}  // namespace exec_server
