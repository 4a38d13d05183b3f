#include "sandbox/report/learned_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "protocol/allow_block.h"
#include "protocol/headers.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// A URL's host may hold a `*` or a quote, which would mean something else in a policy.
bool is_plain_host(std::string_view host) {
  return std::all_of(host.begin(), host.end(), [](char c) {
    return is_letter(c) || is_digit(c) || std::string_view(".-_:[]").find(c) != std::string::npos;
  });
}

}  // namespace

void LearnedPolicy::add(const std::string& method, const Url& url, bool is_upgrade) {
  const std::string origin = url.origin();
  const auto known = origins_.find(origin);
  const bool has_room = known != origins_.end() ? known->second.methods.size() < kMaxMethods
                                                : origins_.size() < kMaxOrigins;
  if (!has_room || !is_plain_host(url.host) || !is_http_token(method)) {
    ++left_out_;
    return;
  }
  Use& use = origins_[origin];
  if (url.host_kind == HostKind::domain && url.host != "localhost") use.name = url.host;
  use.methods.insert(to_upper(method));
  use.has_upgrade |= is_upgrade;
}

std::string LearnedPolicy::to_toml(const IsPrivateName& is_private) const {
  std::string text = "# What one command requested under `exec-server run --learn`.\n";
  if (left_out_ > 0) {
    text += fmt::format("# Requests that no rule could be written for: {}\n", left_out_);
  }
  for (const auto& [origin, use] : origins_) {
    const bool is_tunnel = use.methods.contains("CONNECT");
    const AllowBlock block{.hosts = {origin},
                           .methods = is_tunnel ? std::set<std::string>() : use.methods,
                           .is_upgrade = use.has_upgrade && !is_tunnel,
                           .is_tunnel = is_tunnel,
                           .is_private = !use.name.empty() && is_private(use.name)};
    text += fmt::format("\n{}\n", block.to_toml());
  }
  return text;
}

}  // namespace exec_server::client
