#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

// Reading, sifting and writing the files that tell a tool whom to trust. Failures throw
// ConfigError.
namespace exec_server::client {

enum class IfPresent { keep, replace };

// A tool, or a second proxy that starts just now, never sees half a file.
void publish_file(const std::string& path, std::string_view content, mode_t mode, IfPresent choice);
bool is_readable_file(const std::string& path);  // and no pipe, which reading would use up
std::string read_pem_file(const std::string& path);

// Only the certificates, since people keep a private key in the same file.
std::string certificates_in(std::string_view pem);

// The certificates of `pem` that are not known to be public roots.
std::string without_public_roots(std::string_view pem);

}  // namespace exec_server::client
