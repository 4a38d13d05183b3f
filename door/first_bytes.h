#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace exec_server::client {

// What a tool's first bytes tell of a connection.
struct FirstBytes {
  enum class Form { incomplete, http, https, other };

  static FirstBytes read(std::string_view bytes, std::uint16_t port);

  Form form = Form::incomplete;
  std::string server_name;  // as it was sent in TLS, or empty
};

// After this much silence, the tool is taken to be waiting for the origin's greeting.
std::chrono::milliseconds time_to_first_bytes(std::uint16_t port);

}  // namespace exec_server::client
