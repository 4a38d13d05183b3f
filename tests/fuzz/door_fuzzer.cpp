// The input is what a tool sends to the door. No route may lead where it was not meant to, and no
// text of the tool's may break out of a line in the answer.

#include <cstdlib>

#include "door/bridge_rules.h"
#include "door/certificate_authority.h"
#include "door/first_bytes.h"
#include "door/proxy_route.h"
#include "door/tool_messages.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

void check_refusal(const Error& error) {
  FailureResponse response(status_for_tool(error), error, true);
  JsonReader reader;
  if (!is_header_value(response.phrase) || !reader.parse(response.body)) std::abort();
}

std::optional<Url> follow(const DoorRoute& route, IncomingRequest& request) {
  const auto url = route.locate(request);
  if (!url) {
    check_refusal(url.error());
    return std::nullopt;
  }
  const Request outgoing = request_for_origin(*url, request);
  const auto sent = parse_url(outgoing.url);
  if (!sent || !sent->same_origin(*url)) std::abort();
  for (const Header& header : outgoing.headers) {
    if (to_lower(header.name) == "host" || to_lower(header.name) == "proxy-authorization")
      std::abort();
  }
  return *url;
}

void check_routes(IncomingRequest& request) {
  static CertificateAuthority authority;
  static const Url fixed = *parse_url("https://a.test:8443/v1");
  follow(ProxyRoute(authority), request);
  if (follow(ProxyRoute(authority, std::string(8192, ':')), request)) std::abort();
  if (!follow(OriginRoute(fixed, true), request).value_or(fixed).same_origin(fixed)) std::abort();
  if (follow(OriginRoute(fixed, false), request).value_or(fixed).port != fixed.port) std::abort();
  const Url bridged = follow(BridgeRoute(fixed), request).value_or(fixed);
  if (!bridged.same_origin(fixed) || !(bridged.path + "/").starts_with("/v1/")) std::abort();
  request.asks_for_websocket();
  accepts_json(request.headers);
}

}  // namespace
}  // namespace exec_server::client

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace exec_server;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  client::parse_authority(client::FirstBytes::read(input, 443).server_name);
  client::check_refusal({client::ErrorKind::denied, std::string(input)});

  HttpRequestParser parser;
  while (!parser.has_head()) {
    const auto count = parser.feed(input);
    if (!count || *count == 0) return 0;
    input.remove_prefix(*count);
  }
  client::check_routes(parser.request());
  return 0;
}
