#pragma once

#include "http_runner/curl/handles.h"
#include "http_runner/proxy_settings.h"
#include "protocol/request.h"

namespace exec_server {

// Makes `easy`, which knows the origin, send exactly `request`, with none of the headers that
// libcurl would invent. `request` and `headers` must last until the transfer ends.
void set_request_options(CURL* easy, const Request& request, const Proxy* proxy, LineList& headers);

std::size_t upload_buffer_size(const Request& request);

// Whether it asks for something that only HTTP/1 has, or has too large a head for HTTP/2.
bool needs_http1(const Request& request);

// Whether its body could stall an HTTP/2 connection, and so needs one to itself.
bool may_stall_neighbours(const Request& request);

// Whether sending it twice does no more than sending it once (RFC 9110, 9.2.2).
bool is_idempotent(std::string_view method);

}  // namespace exec_server
