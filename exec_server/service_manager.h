#pragma once

namespace exec_server {

// Tells systemd that the listeners are bound, if it waits for that (Type=notify). Returns 0, or
// the errno that stopped it.
int notify_ready();

}  // namespace exec_server
