#pragma once

#include <cstddef>

#include "net/memory_trimmer.h"

// Settings of the whole process, which only the daemon may make.
namespace exec_server {

// Raises the soft limit, and returns how many descriptors are there for clients and origins.
std::size_t claim_descriptors();

}  // namespace exec_server
