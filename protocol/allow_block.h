#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace exec_server {

// A client's text as a TOML string.
std::string toml_string(std::string_view text);

// A rule that we suggest for a policy file. What is empty is left out.
struct AllowBlock {
  std::string to_toml() const;  // with no line end after the last key

  std::vector<std::string> hosts;
  std::set<std::string> methods;
  std::string path;
  std::string client;
  std::string mcp_method;
  std::string mcp_tool;
  bool is_upgrade = false;
  bool is_tunnel = false;
  bool is_private = false;
};

}  // namespace exec_server
