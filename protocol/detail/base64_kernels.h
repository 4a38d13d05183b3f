#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "support/buffer.h"
#include "support/result.h"

namespace exec_server::detail {

// The bulk of the work. Each function converts as many whole groups from the start of its input
// as it can and returns how much input that was; the caller deals with the rest.
struct Base64Kernel {
  // `out` has room for 4 characters for every 3 bytes.
  std::size_t (*encode)(std::string_view bytes, char* out);
  // Stops before any character outside the alphabet, "=" included. `out` has room for 3 bytes
  // for every 4 characters, all of which may be overwritten.
  std::size_t (*decode)(std::string_view text, char* out);
};

Base64Kernel portable_base64_kernel();
// Empty unless this processor has AVX2.
std::optional<Base64Kernel> avx2_base64_kernel();

// As in protocol/base64.h, with the kernel given.
void append_base64(Base64Kernel kernel, Buffer& out, std::string_view bytes);
std::optional<Error> decode_base64(Base64Kernel kernel, std::string_view text, Buffer& out);

}  // namespace exec_server::detail
