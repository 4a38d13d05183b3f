#include "sandbox/report/learned_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "http_runner/policy/body_rules.h"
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

// In a rule, these would be wildcards or an error.
bool is_plain_mcp_name(std::string_view name) {
  return !name.empty() && printable(name, 1024) == name && trim(name) == name &&
         name.find_first_of("*,?[{|^$") == std::string_view::npos;
}

bool is_git_path(std::string_view path) {
  return path.ends_with("/git-upload-pack") || path.ends_with("/git-receive-pack");
}

}  // namespace

// Other protocols speak JSON-RPC too.
bool LearnedPolicy::Endpoint::is_mcp() const {
  return !tools.empty() || methods.contains("tools/list") || methods.contains("server/discover") ||
         methods.contains("notifications/initialized");
}

void LearnedPolicy::add(const std::string& method, const Url& url, bool is_upgrade,
                        const std::vector<McpCall>& calls) {
  // The scheme of a tunnel means nothing, and a rule must not say http.
  const std::string origin = method == "CONNECT" && !url.is_https
                                 ? fmt::format("https://{}:{}", url.host, url.port)
                                 : url.origin();
  const auto known = origins_.find(origin);
  const bool has_room = known != origins_.end() ? known->second.paths_by_method.size() < kMaxMethods
                                                : origins_.size() < kMaxOrigins;
  if (!has_room || !is_plain_host(url.host) || !is_http_token(method)) {
    ++left_out_;
    return;
  }
  Use& use = origins_[origin];
  if (url.host_kind == HostKind::domain && url.host != "localhost") use.name = url.host;
  std::set<std::string>& samples = use.paths_by_method[to_upper(method)];
  if (samples.size() < kMaxSamples) samples.insert(url.path);
  use.has_upgrade |= is_upgrade;
  if (to_upper(method) == "POST") add_post(replace_all(url.path, "*", "%2A"), calls, use);
}

void LearnedPolicy::add_post(const std::string& path, const std::vector<McpCall>& calls, Use& use) {
  if (!use.posts.contains(path) &&
      (use.posts.size() >= kMaxPaths || !policy::Path::parse_prefix(path))) {
    ++use.left_out_posts;
    return;
  }
  Endpoint& endpoint = use.posts[path];
  for (const McpCall& call : calls) {
    std::set<std::string>& names = call.is_tool_call() ? endpoint.tools : endpoint.methods;
    const std::string& name = call.is_tool_call() ? call.tool : call.method;
    if (is_plain_mcp_name(name) && names.size() < kMaxMcpNames) {
      names.insert(name);
    } else {
      ++left_out_;
    }
  }
}

std::vector<AllowBlock> LearnedPolicy::Use::blocks(AllowBlock general) const {
  general.is_tunnel = paths_by_method.contains("CONNECT");
  if (general.is_tunnel) return {general};
  AllowBlock for_posts = general;
  for_posts.methods = {"POST"};
  general.is_upgrade = has_upgrade;
  for (const auto& [method, samples] : paths_by_method) {
    if (method != "POST" || !needs_paths()) general.methods.insert(method);
  }
  std::vector<AllowBlock> all;
  if (!general.methods.empty()) all.push_back(general);
  if (!needs_paths()) return all;

  std::set<std::string> plain_paths;
  for (const auto& [path, endpoint] : posts) {
    if (!endpoint.is_mcp()) {
      plain_paths.insert(path);
      continue;
    }
    AllowBlock& block = all.emplace_back(for_posts);
    block.paths = {path};
    block.mcp_tools = endpoint.tools;
    // A rule with any method allows all that a session needs.
    block.mcp_methods = {"initialize"};
    std::ranges::copy_if(
        endpoint.methods, std::inserter(block.mcp_methods, block.mcp_methods.end()),
        [](const std::string& method) { return !policy::is_housekeeping(method); });
  }
  if (!plain_paths.empty()) all.emplace_back(for_posts).paths = std::move(plain_paths);
  return all;
}

bool LearnedPolicy::Use::needs_paths() const {
  return std::ranges::any_of(
      posts, [](const auto& post) { return is_git_path(post.first) || post.second.is_mcp(); });
}

std::string LearnedPolicy::to_toml(const IsPrivateName& is_private) const {
  std::size_t left_out = left_out_;
  std::string rules;
  for (const auto& [origin, use] : origins_) {
    if (use.needs_paths()) left_out += use.left_out_posts;
    for (const AllowBlock& block :
         use.blocks({.hosts = {origin}, .is_private = !use.name.empty() && is_private(use.name)})) {
      rules += fmt::format("\n{}\n", block.to_toml());
    }
  }
  return (left_out > 0 ? fmt::format("# Requests that no rule could be written for: {}\n", left_out)
                       : "") +
         rules;
}

std::vector<std::vector<exec_server::Request>> LearnedPolicy::samples() const {
  std::vector<std::vector<exec_server::Request>> all;
  for (const auto& [origin, use] : origins_) {
    std::vector<exec_server::Request>& requests = all.emplace_back();
    for (const auto& [method, paths] : use.paths_by_method) {
      for (const std::string& path : paths) {
        if (auto url = parse_url(origin + path))
          requests.push_back({.method = method, .url = std::move(*url)});
      }
    }
  }
  return all;
}

}  // namespace exec_server::client
