#pragma once

#include <functional>

#include "support/file.h"

// Standard input and output may be files, which epoll refuses, or be shared with other processes,
// which O_NONBLOCK would upset. So threads that nobody waits for do the blocking calls.
namespace exec_server {

// A socket that yields what stdin does, and ends when it does. Throws ConfigError, like the next.
UniqueFd pump_stdin();

// A socket whose bytes go to stdout. Its peer closes when stdout does, or once all has been
// written after a shutdown(SHUT_WR).
UniqueFd pump_stdout();

// Discards stdin, and calls `on_end` on another thread when it ends.
void watch_stdin(std::function<void()> on_end);

}  // namespace exec_server
