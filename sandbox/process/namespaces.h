#pragma once

#include <sys/types.h>

#include <string>

namespace exec_server::client {

// As fork(), with the child in the new namespaces that the CLONE_NEW* `flags` name. The C library
// does not prepare for this, so the caller must have no other thread. Throws ConfigError.
pid_t fork_into(int flags);

// Makes ids mean in the child's new user namespace what they mean here: all of them for root, so
// that apt can change user and tar can change owners, and otherwise the caller's own.
// `process` is the child's folder in a writable proc. Throws ConfigError.
void keep_ids_in(const std::string& process);

}  // namespace exec_server::client
