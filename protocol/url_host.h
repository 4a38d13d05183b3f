#pragma once

#include <string>
#include <string_view>

#include "protocol/url.h"
#include "support/result.h"

namespace exec_server {

struct Host {
  HostKind kind = HostKind::domain;
  std::string text;  // as in Url::host
};

// The host parser of the WHATWG URL Standard. The error never quotes the text.
Result<Host> parse_host(std::string_view text);

// `name` is in lower case and has no trailing dot.
bool is_localhost(std::string_view name);

}  // namespace exec_server
