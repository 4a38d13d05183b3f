#pragma once

#include "tests/common/origin.h"

namespace exec_server::test {

// What an origin and its exchanges share of one connection.
struct Exchange::Connection {
  ByteStream stream;
  // Set while the test, and not the connection's own thread, has the exchange.
  std::optional<Gate> handed_back;
};

}  // namespace exec_server::test
