#pragma once

#include <set>

#include "sandbox/view/file_view.h"

namespace exec_server::client {

// Lets Codex start without a question whose answer it could not save. `roots` are the folders by
// which it may know the project.
void prepare_for_codex(const std::set<std::filesystem::path>& roots, bool has_api_key,
                       FileView& view);

}  // namespace exec_server::client
