#include <fmt/core.h>

#include <map>

#include "cli/flags/flags.h"
#include "cli/server/commands.h"
#include "cli/server/server_flags.h"
#include "http_runner/inspect/graphql/document.h"
#include "http_runner/inspect/mcp/arguments.h"
#include "http_runner/policy/git_endpoint.h"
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
  std::string mcp_arguments;
  std::vector<std::string> git_refs;
  std::string graphql;

  bool has_body() const {
    return !mcp_call.method.empty() || !git_refs.empty() || !graphql.empty();
  }
};

std::optional<int> parse_check_flags(std::vector<std::string> arguments, CheckOptions& options) {
  Flags flags("exec-server check",
              "Validate a policy, and explain what it does with a request. Nothing is sent and no "
              "name is resolved.",
              "Exit status: 0 valid or allowed, 1 denied or asked about, 2 bad file or arguments.");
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
  flags.text("--mcp-arguments", "JSON", options.mcp_arguments, "The arguments of that tool");
  flags.list("--git-ref", "REF", options.git_refs,
             "It pushes to this ref of the repository at the URL, or deletes :REF; can repeat");
  flags.text("--graphql", "DOCUMENT", options.graphql, "It is a POST with this GraphQL document");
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
  if (!options.mcp_arguments.empty() && call.tool.empty())
    throw ConfigError("--mcp-arguments needs --mcp-tool");
  if (!options.git_refs.empty() && !url->path.ends_with(policy::kPushEndpoint))
    url->path =
        url->path.substr(0, url->path.find_last_not_of('/') + 1).append(policy::kPushEndpoint);
  Request request{.method = has_method ? options.method : (options.has_body() ? "POST" : "GET"),
                  .url = std::move(*url),
                  .kind = options.is_upgrade ? RequestKind::upgrade : RequestKind::ordinary};
  if (options.has_body()) request.body = std::string_view("...");
  // As git would send it.
  const std::string last_step = request.url.path.substr(request.url.path.rfind('/') + 1);
  if (last_step.starts_with("git-"))
    request.headers.push_back({"content-type", fmt::format("application/x-{}-request", last_step)});
  return request;
}

std::vector<Act> acts_to_check(const CheckOptions& options, const policy::Standing& standing) {
  std::vector<Act> acts;
  if (McpCall call = options.mcp_call; !call.method.empty()) {
    JsonReader reader;
    const std::string& arguments = options.mcp_arguments;
    const auto params = reader.parse_copy(
        fmt::format(R"({{"arguments":{}}})", arguments.empty() ? "{}" : arguments));
    if (!params) throw ConfigError("--mcp-arguments is not JSON: " + params.error().message);
    if (const auto doubt =
            mcp::read_arguments(**params, {standing.body.judged_arguments(call.tool)}, call))
      throw ConfigError("such a call cannot be judged, and is refused: " + doubt->message);
    acts.emplace_back(std::move(call));
  }
  for (const std::string& text : options.git_refs) {
    const RefUpdate update{text.substr(text.starts_with(':') ? 1 : 0), text.starts_with(':')};
    if (!update.ref.starts_with("refs/"))
      throw ConfigError("--git-ref takes a whole name, such as refs/heads/main");
    acts.emplace_back(update);
  }
  if (!options.graphql.empty()) {
    const auto document = graphql::read_document(options.graphql);
    if (!document)
      throw ConfigError("such a document cannot be judged, and is refused: " +
                        document.error().message);
    acts.emplace_back(*document);
  }
  return acts;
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
  if (secret.is_only_for_queries && (subject.act == nullptr || !is_query(*subject.act)))
    return "is not sent unless the request holds only GraphQL's queries";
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
  policy::Standing standing = policy.judge(subject);
  const std::vector<Act> acts = acts_to_check(options, standing);
  if (!acts.empty()) subject.act = &acts.front();
  if (!standing.refusal) standing.refusal = policy.judge_acts(subject, standing, acts);
  if (const policy::Rule* rule = acts.empty() ? nullptr : standing.body.allowing(acts.front()))
    standing.allowed_by = rule;
  const bool is_resolved_here = !subject.address && !policy.is_proxied(request.url);
  if (!standing.refusal && is_resolved_here && options.address) {
    standing.refusal = policy.judge_address(subject, standing, *options.address);
  }
  if (standing.refusal && standing.refusal->is_enforced) {
    if (const auto& remedy = standing.refusal->remedy; remedy && remedy->is_question) {
      fmt::print("asked: {} waits for a person, who can grant:\n{}\n",
                 policy::describe_subject(subject), remedy->grant.block);
      return kCheckDenied;
    }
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
  for (const auto& [topic, note] :
       {std::pair(Topic::mcp, "the MCP calls in its body are judged too; try one with --mcp-tool"),
        {Topic::git, "the refs of a push are judged too; try one with --git-ref"},
        {Topic::graphql, "its GraphQL is judged too; try a document with --graphql"}}) {
    if (acts.empty() && standing.body.covering(topic) != nullptr) fmt::print("{}\n", note);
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
    if (options.has_body() || options.is_upgrade || options.is_tunnel) {
      throw ConfigError("give the request's URL");
    }
    const policy::Definition& definition = policy->definition();
    const std::size_t asks = definition.ask.rules().size() + definition.body_ask.rules().size();
    fmt::print("valid: {} allow, {} deny, {}{} secret\n", definition.allow.rules().size(),
               definition.deny.rules().size() + definition.body_deny.rules().size(),
               asks > 0 ? fmt::format("{} ask, ", asks) : "", definition.secrets.size());
    return kCheckAllowed;
  } catch (const ConfigError& error) {
    fmt::print(stderr, "exec-server check: {}\n", error.what());
    return kCheckInvalid;
  }
}

}  // namespace exec_server
