// The kernels must agree, any bytes must survive a round trip, and only canonical text may decode.
#include <cstdint>
#include <cstdlib>

#include "protocol/base64.h"
#include "protocol/detail/base64_kernels.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace exec_server;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const detail::Base64Kernel portable = detail::portable_base64_kernel();

  const std::string text = to_base64(input);
  Buffer portable_text;
  detail::append_base64(portable, portable_text, input);
  if (portable_text.view() != text) std::abort();
  Buffer restored;
  if (decode_base64(text, restored) || restored.view() != input) std::abort();

  Buffer bytes;
  Buffer portable_bytes;
  const auto error = decode_base64(input, bytes);
  const auto portable_error = detail::decode_base64(portable, input, portable_bytes);
  if (error.value_or(Error{}).message != portable_error.value_or(Error{}).message) std::abort();
  if (bytes.view() != portable_bytes.view()) std::abort();
  if (error ? !bytes.empty() : to_base64(bytes.view()) != input) std::abort();
  return 0;
}
