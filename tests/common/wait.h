#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "support/clock.h"

namespace exec_server::test {

using namespace std::chrono_literals;

// The deadline of every wait. Only a failing test reaches it, so it suits a crowded machine.
inline constexpr Duration patience = 30s;

// How long a test watches to show that something does not happen.
inline constexpr Duration glance = 100ms;

// The harness reports by throwing, which GoogleTest turns into a failure of the running test.
struct TimedOut : std::runtime_error {
  explicit TimedOut(const std::string& what) : runtime_error("timed out waiting for " + what) {}
};

struct Closed : std::runtime_error {
  using runtime_error::runtime_error;
};

// For state that sends no event, such as a file. Throws TimedOut.
void wait_until(const std::string& what, const std::function<bool()>& condition,
                Duration limit = patience);

// Lets one thread tell others to go on. Copies share their state, so capture a gate by value.
class Gate {
 public:
  Gate();
  void open() const;
  bool opens_within(Duration limit) const;
  void wait() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace exec_server::test
