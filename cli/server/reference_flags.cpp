#include "cli/server/server_flags.h"

namespace exec_server {

void add_reference_flags(Flags& flags, std::vector<std::string>& given) {
  flags.section("Accepted in place of codex exec-server, and ignored with a warning");
  flags.ignored("-c,--config", "KEY=VALUE", given, "A setting of Codex");
  flags.ignored("--enable", "FEATURE", given, "A feature of Codex to turn on");
  flags.ignored("--disable", "FEATURE", given, "A feature of Codex to turn off");
  flags.ignored("--strict-config", "", given, "Refuses unknown settings of Codex");
  flags.ignored("--linux-sandbox-pid-namespace", "MODE", given, "For Codex's sandbox");
  flags.ignored("--linux-sandbox-transparent-tcp", "", given, "For Codex's sandbox");
  flags.ignored("--tcp-upstream-proxy", "HOST:PORT", given, "For the proxy of Codex's sandbox");
  flags.ignored("--proxy-private-ips-via-upstream", "", given, "For the proxy of Codex's sandbox");
}

}  // namespace exec_server
