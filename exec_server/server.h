#pragma once

#include <list>

#include "exec_server/drain.h"
#include "exec_server/operator/operator_socket.h"
#include "net/signal_watch.h"

namespace exec_server {

// Puts the loops together, deals connections out to them and acts on signals. All of that happens
// on the first loop, which is the only one unless --threads says otherwise.
class Server {
 public:
  // Binds the listeners. Throws ConfigError.
  Server(const ServerOptions& options, Log& log);
  ~Server() { stop_threads(); }

  const std::vector<std::string>& urls() const { return urls_; }

  // Serves until told to stop, and returns the exit status.
  int run();

 private:
  void add_loop(const Reloaded& loaded);
  void listen(ListenAddress address);
  void accept(const ListenAddress& address, UniqueFd socket, bool is_last_resort);
  void stop_threads();

  void on_signal(int signal);
  // Passes what was reloaded along the loops from `index` on, and then reports it.
  void apply(const std::shared_ptr<const Reloaded>& reloaded, std::size_t index);
  void take_reloaded(Reloaded reloaded);
  void spread_grant();
  void print_grants() const;
  void report(const Reloaded& reloaded);
  void announce(const policy::Policy& policy);
  void warn_of_unusable_keys(const Reloaded& loaded);
  void on_quiet(std::size_t index, bool is_quiet);

  const ServerOptions& options_;
  Log& log_;
  std::vector<ListenAddress> addresses_;
  std::size_t loop_count_;
  std::size_t descriptors_;
  SharedState shared_;

  std::deque<EventLoop> event_loops_;
  EventLoop::Poster post_;  // to the first
  SignalWatch signals_;
  Desk desk_;
  std::optional<OperatorSocket> operator_socket_;
  std::shared_ptr<const policy::Policy> policy_;  // the latest, with all that has been granted
  std::deque<ServerLoop> loops_;
  std::vector<std::thread> threads_;
  std::size_t next_loop_ = 0;
  std::list<Listener> listeners_;
  std::vector<std::string> urls_;

  int stop_signals_ = 0;
  bool is_confirmed_ = false;
  Drain drain_;
  Worker<InForce> reloader_;  // signals that come during a load make one more
};

}  // namespace exec_server
