#pragma once

#include <string>
#include <string_view>

namespace exec_server::client {

// What the first bytes of a connection tell.
struct ClientHello {
  enum class Form { incomplete, tls, other };

  static bool begins(std::string_view bytes) { return bytes.starts_with('\x16'); }
  static ClientHello read(std::string_view bytes);

  Form form = Form::incomplete;
  std::string server_name;  // as it was sent, or empty
};

}  // namespace exec_server::client
