#pragma once

#include <csignal>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>

// The process's own environment, limits and signals.
namespace exec_server {

// Empty when the variable is not set.
std::string environment_variable(const std::string& name);

std::map<std::string, std::string> environment_variables();

// $HOME, or else what the user's account says. Empty if neither has an absolute path.
std::string home_folder();
std::string account_home_folder();

// Raises the soft limit as far as it goes, and returns it.
std::size_t raise_descriptor_limit();

// Keeps signals from this thread, and returns its earlier mask. For such a thread, a closed pipe or
// the limit on a file's size is an error from write(), not a signal.
sigset_t block_signals();

// Every thread of ours starts this way, which leaves signals to the one that expects them.
template <typename Work>
std::thread start_thread(Work work) {
  const auto restore = [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  sigset_t before = block_signals();
  const std::unique_ptr<sigset_t, decltype(restore)> blocked(&before, restore);
  return std::thread(std::move(work));
}

}  // namespace exec_server
