#pragma once

#include <cstdint>
#include <string_view>

#include "support/buffer.h"

// Writes JSON straight into a message, for paths where building a tree costs too much.
namespace exec_server {

// Appends `text` quoted and escaped. Text that is not UTF-8 is read as Latin-1.
void append_json_string(Buffer& out, std::string_view text);

void append_json_number(Buffer& out, std::uint64_t number);

}  // namespace exec_server
