#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Encodings by other people's code, so that a test does not judge our code by itself.
namespace exec_server::test {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);

std::string gzipped(std::string_view bytes);
std::string zstd_compressed(std::string_view bytes);

// Bytes that do not compress and never repeat, the same for the same seed. A shorter run is a
// prefix of a longer one.
std::string noise(std::size_t size, unsigned seed = 0);

}  // namespace exec_server::test
