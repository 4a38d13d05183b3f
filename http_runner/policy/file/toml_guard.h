#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace exec_server::policy {

constexpr std::size_t kMaxKeyParts = 16;

// The line of the first dotted key with more parts than that. toml++ recurses once for each part,
// with no limit of its own, so such a file must not reach it.
std::optional<std::size_t> find_deep_key(std::string_view toml);

}  // namespace exec_server::policy
