#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

// A read-only mount does not stop connect(), so the host's sockets must be found and covered.
// Each of these gives real paths, and only of sockets that a process holds.
namespace exec_server::client {

// Those that the kernel lists for our network namespace.
std::set<std::string> listed_sockets();

// Those that the list cannot place: a container's, or one that was moved.
std::set<std::string> sockets_under(const std::vector<std::string>& folders);

}  // namespace exec_server::client
