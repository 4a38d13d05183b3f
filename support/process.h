#pragma once

#include <csignal>
#include <cstddef>
#include <string>
#include <thread>
#include <utility>

// The process's own environment, limits and signals.
namespace exec_server {

// Empty when the variable is not set.
std::string environment_variable(const std::string& name);

// Raises the soft limit as far as it goes, and returns it.
std::size_t raise_descriptor_limit();

// Keeps signals from this thread while it lives, and for good from the threads started meanwhile.
// For those, a closed pipe or the limit on a file's size is an error from write(), not a signal.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

// The same for the rest of this thread's life.
void block_signals();

// Every thread of ours starts this way, which leaves signals to the one that expects them.
template <typename Work>
std::thread start_thread(Work work) {
  const SignalsBlocked blocked;
  return std::thread(std::move(work));
}

}  // namespace exec_server
