#pragma once

namespace exec_server::client {

// Closes the ways out that no namespace closes, for this process and all that it starts: vsock,
// typing into the terminal, and the kernel's keyrings. Throws ConfigError.
void filter_system_calls();

}  // namespace exec_server::client
