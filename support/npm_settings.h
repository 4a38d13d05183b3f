#pragma once

#include <map>
#include <string>
#include <string_view>

namespace exec_server {

using NpmSettings = std::map<std::string, std::string>;

// The settings in the text of an npmrc file. The items of a list are the lines of one value.
NpmSettings npm_settings_in(std::string_view npmrc);

// Those in this process's npm_config_* variables, which npm prefers to any file's.
NpmSettings npm_settings_in_environment();

}  // namespace exec_server
