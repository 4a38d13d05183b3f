#pragma once

#include <optional>
#include <string>
#include <vector>

namespace exec_server {

// A credential that the server holds for its clients.
struct Secret {
  // Sets `value` and `texts`, from `basic_user` too.
  void set_value(const std::string& text);

  std::string name;
  std::string header;  // in lower case
  std::string prefix;
  std::optional<std::string> basic_user;
  bool is_on_request = false;

  std::string value;               // what follows the prefix; base64 already, if it is Basic
  std::vector<std::string> texts;  // the forms in which an origin is likely to echo it
};

}  // namespace exec_server
