#include <fmt/core.h>

#include <map>

#include "cli/flags/flags.h"
#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "http_runner/policy/refusals.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr int kCheckAllowed = 0;
constexpr int kCheckDenied = 1;
constexpr int kCheckInvalid = 2;

struct CheckOptions {
  policy::PolicyOptions policy{.has_client_identities = true};
  std::string method;
  std::string url;
  std::string client = "anonymous";
  std::optional<IpAddress> address;
  bool is_upgrade = false;
  bool is_tunnel = false;
  McpCall mcp_call;
};

std::optional<int> parse_check_flags(std::vector<std::string> arguments, CheckOptions& options) {
  Flags flags("exec-server check",
              "Validate a policy, and explain what it does with a request. Nothing is sent and no "
              "name is resolved.",
              "Exit status: 0 valid or allowed, 1 denied, 2 bad file or arguments.");
  bool skips_secret_values = false;
  add_policy_flags(flags, options.policy);
  flags.text("--client", "IDENTITY", options.client, "Who sends the request");
  flags.custom(
      "--address", "IP",
      [&](const std::string& value) -> Flags::Problem {
        options.address = IpAddress::parse(value);
        if (options.address) return std::nullopt;
        return Error{fmt::format("`{}` is not an IP address", printable(value))};
      },
      "Suppose that the URL's host resolves to this address");
  flags.toggle("--upgrade", options.is_upgrade, "The request opens a WebSocket");
  flags.toggle("--tunnel", options.is_tunnel, "It asks for a tunnel to the URL's host and port");
  flags.text("--mcp-tool", "NAME", options.mcp_call.tool, "It is a POST that calls this MCP tool");
  flags.text("--mcp-method", "NAME", options.mcp_call.method, "It is a POST with this MCP method");
  flags.toggle("--skip-secret-values", skips_secret_values,
               "Do not require the secrets' variables and files to exist");
  flags.text("method", "METHOD", options.method,
             "The request's method; GET if only a URL is given");
  flags.text("url", "URL", options.url, "The request's URL");
  const auto status = flags.parse(std::move(arguments));
  if (!options.mcp_call.tool.empty() && options.mcp_call.method.empty()) {
    options.mcp_call.method = "tools/call";
  }
  options.policy.needs_secret_values = !skips_secret_values;
  return status;
}

Request request_to_check(const CheckOptions& options) {
  const bool has_method = !options.url.empty();
  auto url = parse_url(has_method ? options.url : options.method);
  if (!url) {
    throw ConfigError(fmt::format("the URL is invalid: {}; write, say, GET https://example.com/",
                                  url.error().message));
  }
  if (has_method && !is_http_token(options.method)) throw ConfigError("the method is invalid");
  const McpCall& call = options.mcp_call;
  if (call.is_tool_call() == call.tool.empty()) {
    throw ConfigError("for the method tools/call, and only for it, give --mcp-tool NAME");
  }
  if (options.is_tunnel) {
    if (has_method || options.is_upgrade) throw ConfigError("--tunnel takes only a URL");
    return {.method = "CONNECT", .url = std::move(*url), .kind = RequestKind::tunnel};
  }
  return {.method = has_method ? options.method : (call.method.empty() ? "GET" : "POST"),
          .url = std::move(*url),
          .kind = options.is_upgrade ? RequestKind::upgrade : RequestKind::ordinary};
}

bool uses_secret(const policy::SecretChoice& choice, const Secret& secret) {
  return std::ranges::count(choice.uses, &secret, &SecretUse::secret) > 0;
}

// `mismatch` is where the request and the secret's block part, if they do.
std::string describe_fate(const policy::Policy& policy, const policy::Subject& subject,
                          const Secret& secret, policy::Mismatch mismatch) {
  const Request& request = subject.request;
  if (mismatch != policy::Mismatch::none) {
    return "is not sent: its block has this host, but not " +
           policy::describe_mismatch(mismatch, subject);
  }
  const policy::SecretChoice choice = policy.choose_secrets(subject);
  if (uses_secret(choice, secret)) return "is sent in " + secret.place();
  Request naming = request;
  naming.secret_headers = {{secret.header, "", secret.name}};
  if (secret.query.empty() &&
      uses_secret(policy.choose_secrets(policy::Subject(naming, subject.client)), secret)) {
    return secret.is_on_request
               ? fmt::format("is sent in {} if the client names it", secret.header)
               : fmt::format("is not sent unless the client names it: an earlier secret takes {}",
                             secret.header);
  }
  if (std::count(choice.need_https.begin(), choice.need_https.end(), &secret) > 0) {
    return "is not sent: plain http needs a pattern that says http://";
  }
  if (policy::refuse_evasion(request)) return "is not sent: no secret goes with this method";
  if (!secret.query.empty()) return "is not sent: an earlier secret takes " + secret.place();
  return "is not sent: an earlier block of the same name takes " + secret.header;
}

// A line for each secret that has the request's host.
void explain_secrets(const policy::Policy& policy, const policy::Subject& subject) {
  using policy::Mismatch;
  const policy::Definition& definition = policy.definition();
  std::map<std::size_t, Mismatch> nearest;  // of each block's patterns
  for (const auto& match : definition.secret_scopes.find_by_host(subject)) {
    const Mismatch mismatch = definition.secret_scopes.compare(match, subject);
    Mismatch& best = nearest.try_emplace(match.position, mismatch).first->second;
    if (best == Mismatch::scheme_or_port) best = mismatch;
  }
  for (const auto& [position, mismatch] : nearest) {
    const Secret& secret = definition.secrets[position];
    fmt::print("secret {} {}\n", secret.name, describe_fate(policy, subject, secret, mismatch));
  }
}

int explain_request(const policy::Policy& policy, const CheckOptions& options) {
  const Request request = request_to_check(options);
  policy::Subject subject(request, options.client);
  if (!options.mcp_call.method.empty()) subject.mcp_call = &options.mcp_call;
  policy::Standing standing = policy.judge(subject);
  const bool has_mcp_rule = standing.mcp.covering() != nullptr;
  if (!standing.refusal && has_mcp_rule && subject.mcp_call != nullptr) {
    standing.refusal = policy.judge_mcp_call(subject, standing, options.mcp_call);
    if (!standing.refusal) standing.allowed_by = standing.mcp.allowing(options.mcp_call);
  }
  const bool is_resolved_here = !subject.address && !policy.is_proxied(request.url);
  if (!standing.refusal && is_resolved_here && options.address) {
    standing.refusal = policy.judge_address(subject, standing, *options.address);
  }
  if (standing.refusal && standing.refusal->is_enforced) {
    fmt::print("denied: {}\n", standing.refusal->reason);
    return kCheckDenied;
  }
  if (standing.refusal) {
    fmt::print("{}\n", policy::describe_unenforced(standing.refusal->reason));
    explain_secrets(policy, subject);
    return kCheckDenied;
  }
  fmt::print("allowed: {} by rule `{}`\n", policy::describe_subject(subject),
             standing.allowed_by->label);
  if (has_mcp_rule && subject.mcp_call == nullptr) {
    fmt::print("the MCP calls in its body are judged too; try one with --mcp-tool\n");
  }
  if (is_resolved_here && !options.address) {
    fmt::print("the host's address is judged when it is dialled; try one with --address\n");
  }
  explain_secrets(policy, subject);
  return kCheckAllowed;
}

}  // namespace

int run_check_command(std::vector<std::string> arguments) {
  CheckOptions options;
  if (const auto status = parse_check_flags(std::move(arguments), options)) return *status;
  try {
    if (!options.policy.has_rules())
      throw ConfigError("give --policy FILE, --preset NAME or --allow HOST");
    resolve_presets(options.policy);
    const auto policy = policy::load(options.policy);
    for (const std::string& notice : policy->notices()) {
      fmt::print(stderr, "note: {}\n", notice);
    }
    if (!options.method.empty() || !options.url.empty()) return explain_request(*policy, options);
    if (!options.mcp_call.method.empty() || options.is_upgrade || options.is_tunnel) {
      throw ConfigError("give the request's URL");
    }
    const policy::Definition& definition = policy->definition();
    fmt::print("valid: {} allow, {} deny, {} secret\n", definition.allow.rules().size(),
               definition.deny.rules().size() + definition.mcp_deny.rules().size(),
               definition.secrets.size());
    return kCheckAllowed;
  } catch (const ConfigError& error) {
    fmt::print(stderr, "exec-server check: {}\n", error.what());
    return kCheckInvalid;
  }
}

}  // namespace exec_server
