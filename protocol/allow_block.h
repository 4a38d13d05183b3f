#pragma once

#include <map>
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
  std::set<std::string> paths;
  std::string client;
  std::set<std::string> mcp_methods;
  std::set<std::string> mcp_tools;
  std::map<std::string, std::string> mcp_arguments;
  std::set<std::string> git_refs;
  bool is_git = false;  // with no refs, it is for fetching
  bool is_git_delete = false;
  bool is_graphql_query = false;
  bool is_upgrade = false;
  bool is_tunnel = false;
  bool is_private = false;
};

}  // namespace exec_server
