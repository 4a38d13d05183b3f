#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "support/buffer.h"
#include "support/result.h"

// Strict base64: the standard alphabet, with padding, no white space and no stray trailing bits.
namespace exec_server {

constexpr std::size_t base64_size(std::size_t bytes) { return (bytes + 2) / 3 * 4; }

void append_base64(Buffer& out, std::string_view bytes);
std::string to_base64(std::string_view bytes);

// Appends the decoded bytes. On failure `out` keeps its content, and the error gives the offset
// but never the text.
std::optional<Error> decode_base64(std::string_view text, Buffer& out);

// As JWTs and JWKs have it: fit for a URL, and without padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view part);

}  // namespace exec_server
