#include "presets/mirrors/user_settings.h"
#include "support/ini.h"

namespace exec_server::presets {

std::vector<Mirror> go_mirrors(const SettingsSearch& places) {
  std::string proxies = places.variable("GOPROXY");
  for (const char* file : {"$GOENV", "$XDG_CONFIG_HOME/go/env", "~/.config/go/env"}) {
    for (const auto& [key, value] : ini_entries(read_settings(file, places), false)) {
      if (key == "GOPROXY" && proxies.empty()) proxies = value;
    }
  }
  std::vector<Mirror> mirrors;
  add_mirrors(proxies, mirrors);
  add_netrc_logins(read_netrc(places), mirrors);
  return mirrors;
}

}  // namespace exec_server::presets
