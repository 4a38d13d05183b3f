#pragma once

#include <string>
#include <vector>

namespace exec_server::presets {

// The list of that name in view.toml, with its paths expanded. Those of unset variables are gone.
std::vector<std::string> view_list(std::string_view name);

}  // namespace exec_server::presets
