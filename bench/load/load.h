#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "bench/load/call.h"
#include "bench/load/websocket.h"

namespace exec_server::bench {

// What the measured calls have brought.
struct Tally {
  std::size_t body_bytes = 0;
  std::vector<Duration> latencies;  // one for each completed call
};

// Keeps a workload in flight on some connections: each call that ends is made again.
class Load {
 public:
  Load(std::uint16_t port, std::size_t connection_count, const Pattern& pattern);

  // Returns once each stream has delivered bytes. These are checked, but not tallied.
  void open_background(const Workload& workload);
  // Sends the requests, and reads nothing yet.
  void start(const Workload& workload);
  // Goes on beyond `duration` until every call has completed once, and tallies nothing.
  void warm_up(Duration duration);
  // Goes on beyond `duration` if that is what it takes for one call to complete.
  Tally run_for(Duration duration);
  // Goes on until `is_over` holds, and then until the calls that are open have completed.
  Tally run_to_end(const std::function<bool()>& is_over);
  // Waits for the measured calls that are still open.
  void finish();

 private:
  struct Connection {
    explicit Connection(std::uint16_t port) : socket(port) {}

    WebSocket socket;
    std::deque<Call> calls;  // the background's come first
    std::size_t background_count = 0;
    bool awaits_room = false;
  };

  void run_until(const std::function<bool()>& is_done);
  void handle(Connection& connection, const ServerMessage& message);
  void flush(Connection& connection);

  const Pattern& pattern_;
  UniqueFd epoll_;
  std::deque<Connection> connections_;
  Tally tally_;
  std::size_t measured_open_ = 0;
  std::size_t measured_warm_ = 0;
  std::vector<bool> background_has_data_;
  std::size_t background_flowing_ = 0;
  bool is_finishing_ = false;
};

}  // namespace exec_server::bench
