#pragma once

#include <fmt/core.h>

#include "protocol/failure.h"
#include "support/quota.h"
#include "support/result.h"
#include "support/units.h"

namespace exec_server {

inline Failure out_of_descriptors() {
  return {ErrorKind::overloaded, "no room is left in the limit on file descriptors (ulimit -n)"};
}

inline Failure could_not_go_on(const Error& exception) {
  return {ErrorKind::overloaded, "the server could not go on: " + exception.message};
}

inline Failure out_of_memory(const Quota& memory) {
  return {ErrorKind::overloaded,
          fmt::format("no room is left in --max-memory ({}, of which one connection gets half)",
                      format_size(memory.overall_limit()))};
}

}  // namespace exec_server
