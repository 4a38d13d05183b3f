#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "protocol/url.h"

namespace exec_server::client {

// The narrowest policy of hosts and methods that allows the requests that it was told of.
class LearnedPolicy {
 public:
  static constexpr std::size_t kMaxOrigins = 10'000;
  static constexpr std::size_t kMaxMethods = 64;  // for each origin

  // Whether a rule for this name needs `private = true`.
  using IsPrivateName = std::function<bool(const std::string& name)>;

  // The method of a tunnel is CONNECT.
  void add(const std::string& method, const Url& url, bool is_upgrade);

  std::string to_toml(const IsPrivateName& is_private) const;

 private:
  struct Use {
    std::string name;  // empty for an address or localhost, which a rule admits by naming it
    std::set<std::string> methods;
    bool has_upgrade = false;
  };

  std::map<std::string, Use> origins_;
  std::size_t left_out_ = 0;
};

}  // namespace exec_server::client
