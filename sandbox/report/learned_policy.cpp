#include "sandbox/report/learned_policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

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
    text += fmt::format("\n[[allow]]\nhosts = [\"{}\"]\n", origin);
    if (use.methods.contains("CONNECT")) {
      text += "tunnel = true\n";
    } else {
      text += fmt::format("methods = [\"{}\"]\n", fmt::join(use.methods, "\", \""));
      if (use.has_upgrade) text += "upgrade = true\n";
    }
    if (!use.name.empty() && is_private(use.name)) text += "private = true\n";
  }
  return text;
}

}  // namespace exec_server::client
