#pragma once

#include "exec_server/client.h"
#include "net/http_request_parser.h"
#include "protocol/url.h"

// How a tool's messages become a call's, and back, on every route. No I/O.
namespace exec_server::client {

// The kind of the error that asks a tool for the proxy's credentials.
constexpr std::string_view kUnauthenticated = "unauthenticated";

constexpr std::string_view kTunnelHint =
    "Only HTTP/1 passes, unless the host's allow rule says `tunnel = true`";

// Without its body.
Request request_for_origin(const Url& url, const IncomingRequest& incoming);

// Without hop-by-hop headers, and with a content-length only if it can be relied on.
Headers headers_for_tool(Headers headers);

// The status that stands for a failure before the response began.
int status_for_tool(const Error& error);
// Whether a tool with nothing between it and the origin would have had no response at all.
bool is_failure_of_network(const Error& error);

// A response that gives the reason in its phrase and in its body, since tools show either.
struct FailureResponse {
  FailureResponse(int status, const Error& error, bool as_json);

  std::string phrase;
  Headers headers;
  Buffer body;
};

bool accepts_json(const Headers& request_headers);

}  // namespace exec_server::client
