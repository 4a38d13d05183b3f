#pragma once

#include <exec_server/client.h>

#include <stdexcept>

namespace exec_server::test {

template <typename Action>
client::Error error_of(Action action) {
  try {
    action();
  } catch (const client::Error& error) {
    return error;
  }
  throw std::runtime_error("no Error was thrown");
}

}  // namespace exec_server::test
