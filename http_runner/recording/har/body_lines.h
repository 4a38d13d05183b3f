#pragma once

#include <string_view>
#include <vector>

namespace exec_server::recording {

// Cuts UTF-8 text into lines for a diff: at its own line ends, also those inside a JSON string,
// between JSON's members, and in long prose between some words. Each cut depends only on the text
// near it, so a change of one word changes one line or two.
std::vector<std::string_view> cut_into_lines(std::string_view text);

}  // namespace exec_server::recording
