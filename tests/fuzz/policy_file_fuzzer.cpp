// A file either loads or is refused with its name. Whatever it says, a deny rule wins, a metadata
// address needs a rule for addresses, and no secret goes with a TRACE.
#include <cstdint>
#include <cstdlib>

#include "http_runner/policy/policy.h"

namespace {

using namespace exec_server;
using namespace exec_server::policy;

void check_request(const Policy& policy, const char* method, const char* url) {
  const Request request{.method = method, .url = *parse_url(url)};
  const Subject subject(request, "ci");
  const Definition& definition = policy.definition();
  const Verdict verdict = policy.judge(subject);
  const bool is_trace = request.method == "TRACE";
  const bool must_refuse =
      is_trace || !definition.deny.find(subject).empty() || definition.allow.find(subject).empty();
  if (must_refuse && !verdict.refusal) std::abort();
  if (definition.mode == Mode::enforce && verdict.refusal && !verdict.refusal->is_enforced) {
    std::abort();
  }
  if (is_trace && !policy.choose_secrets(subject).uses.empty()) std::abort();

  const IpAddress metadata{.bytes = {169, 254, 169, 254}};
  if (definition.allow.find_by_address(subject, metadata).empty()) {
    const auto refusal = policy.judge_address(subject, verdict, metadata);
    if (!refusal || !refusal->is_enforced) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const PolicyOptions options{
      .file = "p", .has_client_identities = true, .needs_secret_values = false};
  try {
    const Policy policy(parse_policy_file({reinterpret_cast<const char*>(data), size}, options));
    for (const char* url : {"https://a.test/pub/x", "http://b.a.test:81/pub/..%2f",
                            "http://10.0.0.1/", "http://[::1]/", "http://localhost/"}) {
      check_request(policy, "GET", url);
      check_request(policy, "TRACE", url);
    }
  } catch (const ConfigError& error) {
    if (!std::string_view(error.what()).starts_with("p:")) std::abort();
  }
  return 0;
}
