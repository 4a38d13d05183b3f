#include "http_runner/secrets/codings.h"

#include <algorithm>

namespace exec_server {

void offer_only_decodable_codings(Headers& headers) {
  remove_header(headers, "te");
  if (find_header(headers, "accept-encoding") == nullptr) return;
  std::string offer;
  for (const std::string& item : header_items(headers, "accept-encoding")) {
    const std::string_view coding = without_parameters(item);
    if (coding != "gzip" && coding != "zstd" && coding != "identity") continue;
    if (!offer.empty()) offer += ',';
    offer += item;
  }
  remove_header(headers, "accept-encoding");
  headers.push_back({"accept-encoding", offer.empty() ? "identity" : offer});
}

void ask_for_plain_bytes(Request& request) {
  // There is no body to read, and decoding would drop the Content-Length that was asked for.
  if (request.method == "HEAD") return;
  Headers& headers = request.headers;
  if (request.kind == RequestKind::upgrade) remove_header(headers, "sec-websocket-extensions");
  // Part of a compressed body could not be decoded.
  const bool is_ranged = find_header(headers, "range") != nullptr;
  if (is_ranged) remove_header(headers, "accept-encoding");
  if ((is_ranged || !request.decompress) && find_header(headers, "accept-encoding") == nullptr) {
    headers.push_back({"accept-encoding", "identity"});
  }
  offer_only_decodable_codings(headers);
  request.decompress = true;
}

bool is_still_encoded(const Headers& headers) {
  const auto lists_other_than = [&](std::string_view name, std::string_view plain) {
    return std::ranges::any_of(header_items(headers, name),
                               [&](const std::string& coding) { return coding != plain; });
  };
  return lists_other_than("content-encoding", "identity") ||
         lists_other_than("transfer-encoding", "chunked");
}

}  // namespace exec_server
