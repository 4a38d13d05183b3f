#pragma once

#include <optional>

#include "support/result.h"

namespace exec_server {

// The one place that catches whatever is thrown, which in practice is a lack of memory. The caller
// then ends the one call, connection or job that met it.
template <typename Work>
std::optional<Error> contain(Work&& work) {
  try {
    work();
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return Error{"out of memory"};  // short enough to need none
  } catch (const std::exception& error) {
    return Error{error.what()};
  }
}

}  // namespace exec_server
