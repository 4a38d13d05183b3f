#pragma once

#include <string>
#include <vector>

#include "support/file.h"

// Where a server's operator finds it. These sockets have abstract names, so they leave no file
// behind, and do not exist in a sandbox that has a network of its own.
namespace exec_server {

// Listens on a new name. Empty where the system allows none.
UniqueFd listen_for_operator();
std::vector<std::string> operator_names();  // of this user's servers; each begins with "@"

// While the result is open, the socket at this path counts as an operator's.
UniqueFd mark_operator_file(const std::string& path);
// Those of these real paths that a server has marked.
std::vector<std::string> operator_files_among(const std::vector<std::string>& paths);

// To such a name of this user's, or to a path. Blocks for a moment at most.
Result<UniqueFd> connect_as_operator(const std::string& name);

// The user at the other end, or why that process may not be an operator. A name has no
// permissions, so there it must be ours and no more confined than we are.
Result<std::string> admit_operator(int socket, bool is_file);

}  // namespace exec_server
