#include "http_runner/recording/conversation/websocket/handshake.h"

#include <openssl/sha.h>

#include <array>

#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr const char* kProtocolHeader = "sec-websocket-protocol";

std::string accept_key(std::string_view key) {
  const std::string text = std::string(trim(key)) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return to_base64({digest.data(), digest.size()});
}

std::vector<std::string_view> offered_protocols(const Headers& headers) {
  std::vector<std::string_view> names;
  for (const Header& header : headers) {
    if (header.name == kProtocolHeader)
      std::ranges::copy(split_list(header.value), std::back_inserter(names));
  }
  return names;
}

// A subprotocol can carry a token, and the caller's own then stands where the hidden one stood.
std::string_view choose_protocol(const Entry& entry, const Request& request) {
  const std::string_view chosen = header_value(entry.head.headers, kProtocolHeader);
  const auto then = offered_protocols(entry.request.headers);
  const auto now = offered_protocols(request.headers);
  if (chosen.empty() || is_listed(now, chosen)) return chosen;
  for (std::size_t i = 0; !is_listed(then, chosen) && i < std::min(then.size(), now.size()); ++i) {
    if (then[i].find(kRedacted) != std::string_view::npos) return now[i];
  }
  return "";
}

}  // namespace

ResponseHead accept_again(const Entry& entry, const Request& request) {
  ResponseHead head = entry.head;
  Headers& headers = head.headers;
  for (const char* name : {"connection", "upgrade", "content-length", "sec-websocket-accept",
                           "sec-websocket-extensions", kProtocolHeader}) {
    remove_header(headers, name);
  }
  headers.push_back({"connection", "Upgrade"});
  headers.push_back({"upgrade", "websocket"});
  headers.push_back(
      {"sec-websocket-accept", accept_key(header_value(request.headers, "sec-websocket-key"))});
  if (const std::string_view protocol = choose_protocol(entry, request); !protocol.empty())
    headers.push_back({kProtocolHeader, std::string(protocol)});
  return head;
}

}  // namespace exec_server::recording
