#pragma once

#include <atomic>
#include <cstdint>

namespace exec_server::test {

// How many nanoseconds the monotonic clock runs ahead, in a process that has clock.cpp.
extern std::atomic<std::int64_t>* clock_lead;

}  // namespace exec_server::test
