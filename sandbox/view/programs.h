#pragma once

#include "sandbox/view/file_view.h"

namespace exec_server::client {

// Shows the programs on PATH, `program` and our own, with what they need.
void offer_programs(const std::string& program, FileView& view);

}  // namespace exec_server::client
