#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "http_runner/intent.h"
#include "protocol/allow_block.h"
#include "protocol/request.h"

namespace exec_server::client {

// A narrow policy that allows the requests that it was told of. Rules have hosts and methods, and
// on an origin that serves git or MCP also the paths of POSTs, which is what tells a push from a
// fetch.
class LearnedPolicy {
 public:
  static constexpr std::size_t kMaxOrigins = 10'000;
  // For each origin.
  static constexpr std::size_t kMaxMethods = 64;
  static constexpr std::size_t kMaxPaths = 1000;     // of POSTs
  static constexpr std::size_t kMaxMcpNames = 1000;  // for each path
  static constexpr std::size_t kMaxSamples = 100;    // for each method

  // Whether a rule for this name needs `private = true`.
  using IsPrivateName = std::function<bool(const std::string& name)>;

  // The method of a tunnel is CONNECT. `calls` are those of JSON-RPC in its body.
  void add(const std::string& method, const Url& url, bool is_upgrade,
           const std::vector<McpCall>& calls = {});

  std::string to_toml(const IsPrivateName& is_private) const;
  // For each origin, some of its requests.
  std::vector<std::vector<exec_server::Request>> samples() const;

 private:
  struct Endpoint {
    bool is_mcp() const;

    std::set<std::string> methods;
    std::set<std::string> tools;
  };
  struct Use {
    bool needs_paths() const;
    std::vector<AllowBlock> blocks(AllowBlock general) const;

    std::string name;  // empty for an address or localhost, which a rule admits by naming it
    std::map<std::string, std::set<std::string>> paths_by_method;  // samples
    std::map<std::string, Endpoint> posts;
    std::size_t left_out_posts = 0;
    bool has_upgrade = false;
  };

  void add_post(const std::string& path, const std::vector<McpCall>& calls, Use& use);

  std::map<std::string, Use> origins_;
  std::size_t left_out_ = 0;
};

}  // namespace exec_server::client
