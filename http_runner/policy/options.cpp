#include "http_runner/policy/options.h"

#include "support/flags.h"

namespace exec_server::policy {

void add_flags(Flags& flags, PolicyOptions& options) {
  flags.text("--policy", "FILE", options.file, "Rules and secrets, in TOML");
  flags.list("--allow", "HOST", options.allowed_hosts,
             "Allow this host pattern, and deny what no rule allows; can repeat");
  flags.toggle("--allow-upgrade", options.allows_upgrade,
               "Allow WebSockets to the hosts that --allow names");
  flags.toggle("--report-only", options.is_report_only,
               "Log what the rules would deny, and let it through");
}

}  // namespace exec_server::policy
