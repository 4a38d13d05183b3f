// The input is what a client sends to a listener. Nothing without the token may be admitted.

#include <cstdlib>

#include "exec_server/transport/routing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace exec_server;
  static const Authenticator authenticator(
      {.mode = AuthMode::capability_token, .token_sha256 = std::string(64, 'a')});
  static const Router router(authenticator, {"https://app.example"});

  const std::string_view input(reinterpret_cast<const char*>(data), size);
  HttpRequestParser parser;
  const std::size_t step = 1 + size % 64;
  for (std::size_t used = 0, arrived = 0; !parser.is_done();) {
    arrived = std::min(size, arrived + step);
    const auto count = parser.feed(input.substr(used, arrived - used));
    if (!count || (*count == 0 && arrived == size)) return 0;
    used += *count;
  }
  const IncomingRequest& request = parser.request();
  if (request.body.size() != request.content_length.value_or(request.body.size())) std::abort();
  for (const Header& header : router.cors_headers(request)) {
    if (!is_header_value(header.value)) std::abort();
  }
  const auto admission = router.admit(request, true);
  if (admission && admission->entrance != Entrance::ready &&
      admission->entrance != Entrance::preflight) {
    std::abort();
  }
  if (const std::string* token = find_header(request.headers, "authorization")) {
    if (verify_jwt(*token, {std::string(32, 'k')}, {})) std::abort();
  }
  return 0;
}
