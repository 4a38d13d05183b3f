#pragma once

#include "presets/mirrors/mirror.h"

// What the finders of mirrors share. Each passes over whatever a sandbox can write.
namespace exec_server::presets {

// The file's text; empty if it cannot be read. The path is as in a [sandbox] table.
std::string read_settings(std::string_view path, const SettingsSearch& places);

// What the tool prints. `name` is the preset's. Throws ConfigError.
std::string ask_tool(std::string_view name, std::vector<std::string> words,
                     const SettingsSearch& places);

// Adds a mirror for each URL in `list`, which has spaces, commas or bars between them.
void add_mirrors(std::string_view list, std::vector<Mirror>& mirrors);

// Gives each mirror that has no login the one in `netrc`, which may also be apt's auth.conf.
void add_netrc_logins(std::string_view netrc, std::vector<Mirror>& mirrors);
std::string read_netrc(const SettingsSearch& places);

}  // namespace exec_server::presets
