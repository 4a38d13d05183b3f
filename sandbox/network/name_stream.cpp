#include "sandbox/network/name_stream.h"

namespace exec_server::client {

bool NameStream::answer(std::string_view bytes, std::string& replies) {
  constexpr std::size_t kLengthSize = 2;
  std::string_view rest = input_.append(bytes);
  while (rest.size() >= kLengthSize) {
    const std::size_t length =
        static_cast<std::uint8_t>(rest[0]) * 256U + static_cast<std::uint8_t>(rest[1]);
    if (rest.size() < kLengthSize + length) break;
    const auto reply = names_.answer(rest.substr(kLengthSize, length));
    if (!reply) return false;
    replies += static_cast<char>(reply->size() / 256);
    replies += static_cast<char>(reply->size() % 256);
    replies += *reply;
    rest.remove_prefix(kLengthSize + length);
  }
  input_.erase(0, input_.size() - rest.size());
  return true;
}

}  // namespace exec_server::client
