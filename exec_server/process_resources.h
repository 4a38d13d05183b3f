#pragma once

#include <cstddef>

#include "net/memory_trimmer.h"

// Settings of the whole process, which only the daemon may make.
namespace exec_server {

// Raises the soft limit, and returns how many descriptors are there for clients and origins.
std::size_t claim_descriptors(std::size_t loops);

// Those that this process may run on.
std::size_t usable_cores();

// Lets each loop allocate without waiting for another. Call it before their threads start.
void give_loops_own_heaps(std::size_t loops);

// For after the loops, when all that is left is to wait for the disk. A second signal leaves that a
// little time, so a late one does not change the exit status of a healthy server.
void exit_if_signalled_while_stuck(bool was_signalled_twice);

}  // namespace exec_server
