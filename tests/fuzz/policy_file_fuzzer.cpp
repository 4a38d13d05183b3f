// A file either loads or is refused with its name. Whatever it says, a deny rule wins, a metadata
// address needs a rule for addresses, no secret goes with a TRACE, a tunnel hides nothing that a
// rule is about, and a refusal's hint allows its request. After a NUL, the input is an MCP
// request's body.
#include <cstdint>
#include <cstdlib>

#include "http_runner/inspect/mcp/request_reader.h"
#include "http_runner/inspect/mcp/tool_list.h"
#include "http_runner/policy/policy.h"

namespace {

using namespace exec_server;
using namespace exec_server::policy;

void check_request(const Policy& policy, const char* method, const char* url) {
  const Request request{.method = method, .url = *parse_url(url)};
  const Subject subject(request, "ci");
  const Definition& definition = policy.definition();
  const Standing standing = policy.judge(subject);
  const bool is_trace = request.method == "TRACE";
  const bool must_refuse =
      is_trace || !definition.deny.find(subject).empty() || definition.allow.find(subject).empty();
  if (must_refuse && !standing.refusal) std::abort();
  if (definition.mode == Mode::enforce && standing.refusal && !standing.refusal->is_enforced) {
    std::abort();
  }
  if (is_trace && !policy.choose_secrets(subject).uses.empty()) std::abort();

  const IpAddress metadata{.bytes = {169, 254, 169, 254}};
  if (definition.allow.find_by_address(subject, metadata).empty()) {
    const auto refusal = policy.judge_address(subject, standing, metadata);
    if (!refusal || !refusal->is_enforced) std::abort();
  }
}

Policy policy_from(std::string_view text) {
  return Policy(parse_policies({{"p", std::string(text)}}, {.has_client_identities = true}));
}

// Whatever a client could send through it, the rules would allow as it is.
void check_tunnel(const Policy& policy, const char* url) {
  const Request inner{.method = "DELETE", .url = *parse_url(url)};
  if (!policy.wants_tunnel(*parse_url(inner.url.origin()), "ci")) return;
  const Subject subject(inner, "ci");
  const Standing standing = policy.judge(subject);
  if (standing.refusal || standing.body.covering(Topic::mcp) != nullptr ||
      !policy.choose_secrets(subject).uses.empty()) {
    std::abort();
  }
}

void check_mcp_hint(const Subject& subject, const Act& call, const std::string& reason) {
  const std::size_t block = reason.find("\n[[allow]]");
  if (block == std::string::npos) return;
  const Policy hinted = policy_from(reason.substr(block));
  const Standing standing = hinted.judge(subject);
  if (standing.refusal || hinted.judge_acts(subject, standing, {&call, 1})) std::abort();
}

void check_mcp(const Policy& policy, std::string_view body) {
  const Request request{.method = "POST", .url = *parse_url("https://a.test/mcp"), .body = body};
  const Subject subject(request, "ci");
  const Standing standing = policy.judge(subject);
  JsonReader reader(mcp::kRequestRules);
  const mcp::Reading reading = mcp::read_request(request, reader);
  if (reading.doubt || standing.body.covering(Topic::mcp) == nullptr) return;
  for (const Act& call : std::vector<Act>(reading.calls.begin(), reading.calls.end())) {
    const auto refusal = policy.judge_acts(subject, standing, {&call, 1});
    if (!refusal && standing.body.denying(call) != nullptr) std::abort();
    if (refusal) check_mcp_hint(subject, call, refusal->reason);
  }
}

// A second pass finds nothing more to take out.
void check_tool_list(std::string_view text) {
  const mcp::ToolTest is_kept = [](std::string_view name) { return name.starts_with('g'); };
  for (const auto filter : {mcp::filter_json_body, mcp::filter_event}) {
    const auto once = filter(text, is_kept);
    if (!once) continue;
    const auto twice = filter(*once, is_kept);
    if (!twice || *twice != *once) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view text = input.substr(0, input.find('\0'));
  const std::string_view body = input.substr(std::min(text.size() + 1, size));
  check_tool_list(body);
  std::optional<Policy> policy;
  try {
    policy.emplace(policy_from(text));
  } catch (const ConfigError& error) {
    if (!std::string_view(error.what()).starts_with("p:")) std::abort();
    return 0;
  }
  for (const char* url : {"https://a.test/pub/x", "http://b.a.test:81/pub/..%2f",
                          "http://10.0.0.1/", "http://[::1]/", "http://localhost/"}) {
    check_request(*policy, "GET", url);
    check_request(*policy, "TRACE", url);
  }
  check_tunnel(*policy, "https://a.test/pub/x");
  check_tunnel(*policy, "https://b.a.test:22/");
  check_mcp(*policy, body);
  return 0;
}
