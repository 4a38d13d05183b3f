#pragma once

#include <string>
#include <vector>

namespace exec_server::policy {

struct PolicyOptions {
  std::string file;                        // --policy
  std::vector<std::string> allowed_hosts;  // --allow
  bool allows_upgrade = false;             // in the rules that --allow makes
  bool is_report_only = false;             // whatever the file's `mode` is
  bool has_client_identities = false;      // without them, `clients` is an error
  bool needs_secret_values = true;         // false when nothing will be sent, as in replay
};

}  // namespace exec_server::policy
