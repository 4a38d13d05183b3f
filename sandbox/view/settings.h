#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace exec_server::client {

// A tool's settings without their tokens and their comments. The file's name tells the format:
// TOML, JSON, XML, or else a setting on each line. Nothing if the text is not in that format.
std::optional<std::string> without_tokens(const std::filesystem::path& file, std::string_view text);

}  // namespace exec_server::client
