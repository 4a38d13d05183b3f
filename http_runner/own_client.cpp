#include "http_runner/own_client.h"

#include "http_runner/audit/audit_stage.h"
#include "http_runner/curl/curl_stage.h"
#include "http_runner/decode/decode_stage.h"
#include "http_runner/fetch.h"
#include "http_runner/policy/hint.h"
#include "http_runner/policy/policy_stage.h"
#include "http_runner/redirect/redirect_stage.h"
#include "support/log.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxOwnResponse = kMiB;

class OwnFetch final : Fetch::Listener {
 public:
  OwnFetch(EventLoop& loop, Request request, std::chrono::milliseconds timeout)
      : loop_(loop),
        fetch_(loop, std::move(request), {"exec-server", "", "", memory_, descriptors_},
               {.timeout_ms = static_cast<std::uint64_t>(timeout.count())}, *this) {}

  const Fetch& run(Stage& chain) {
    fetch_.start(chain);
    if (!fetch_.has_ended()) loop_.run();
    return fetch_;
  }

  OwnClient::Response response;

 private:
  void on_head(const ResponseHead& head) override {
    response = {head.status, head.headers};
    // An MCP server that wants no token may answer with a stream that never ends.
    if (media_type(head.headers) == "text/event-stream") loop_.stop();
  }
  void on_data(std::string_view bytes) override {
    response.body += bytes;
    if (response.body.size() > kMaxOwnResponse)
      fetch_.stop({ErrorKind::too_large, "the response is over " + format_size(kMaxOwnResponse)});
  }
  void on_end() override { loop_.stop(); }

  EventLoop& loop_;
  Quota memory_{256 * kMiB};
  Quota descriptors_{64};
  Fetch fetch_;
};

}  // namespace

struct OwnClient::Stages {
  Stages(const TrustStore& trust, std::shared_ptr<const policy::Policy> rules, AuditLog* audit_log)
      : curl(loop, trust, {}),
        judge(loop, decode, std::move(rules)),
        audit(audit_log != nullptr ? std::make_unique<AuditStage>(*audit_log, judge) : nullptr),
        redirect(loop, log, audit ? static_cast<Stage&>(*audit) : judge) {}

  EventLoop loop;
  Log log{Log::Tap([](LogLevel, std::string_view, std::string_view) {})};
  CurlStage curl;
  DecodeStage decode{loop, curl};
  PolicyStage judge;
  std::unique_ptr<AuditStage> audit;
  RedirectStage redirect;
};

OwnClient::OwnClient(const Url& resource, std::shared_ptr<const policy::Policy> policy,
                     TrustStore trust, AuditLog* audit_log)
    : resource_(resource),
      policy_(std::move(policy)),
      trust_(std::move(trust)),
      audit_log_(audit_log) {}

OwnClient::~OwnClient() = default;

void OwnClient::check_is_confidential(const Url& url) const {
  if (url.is_https || (url.is_loopback() && resource_.is_loopback())) return;
  throw ConfigError(
      fmt::format("{} is not HTTPS, which OAuth needs", printable(url.without_query())));
}

OwnClient::Response OwnClient::send(const std::string& method, const Url& url, Headers headers,
                                    std::string_view body, std::chrono::milliseconds timeout) {
  check_is_confidential(url);
  if (!stages_)
    stages_ =
        std::make_unique<Stages>(trust_, policy_for_own_requests(*policy_, resource_), audit_log_);
  headers.push_back({"user-agent", "exec-server/" EXEC_SERVER_VERSION});
  OwnFetch own(stages_->loop,
               {.method = method,
                .url = url,
                .headers = std::move(headers),
                .body = body,
                .follows_redirects = method == "GET"},
               timeout);
  const Fetch& fetch = own.run(stages_->redirect);
  if (const auto& failure = fetch.failure()) {
    throw ConfigError(
        failure->kind == ErrorKind::denied
            ? failure->message
            : fmt::format("{} failed: {}", printable(url.without_query()), failure->message));
  }
  check_is_confidential(fetch.url());
  return std::move(own.response);
}

std::shared_ptr<const policy::Policy> policy_for_own_requests(const policy::Policy& policy,
                                                              const Url& resource) {
  using policy::HostPattern, policy::Rule;
  const policy::Definition& given = policy.definition();
  policy::Definition own{.proxies = given.proxies, .only_client = "exec-server"};
  for (const Rule& rule : given.deny.rules()) {
    // The rest are about what clients may do there.
    if (rule.methods.empty() && rule.paths.empty() && rule.clients.empty()) own.deny.add(rule);
  }
  for (const Rule& rule : given.allow.rules()) {
    own.allow.add({.label = rule.label,
                   .hosts = rule.hosts,
                   .allows_private = rule.allows_private,
                   .is_granted = true});
  }
  const auto allow = [&](const std::string& host, bool allows_private) {
    if (const auto pattern = HostPattern::parse(host + ":*"))
      own.allow.add({.label = "builtin:oauth",
                     .hosts = {*pattern},
                     .allows_private = allows_private,
                     .is_granted = true});
  };
  allow("*", false);
  // The operator has named this host, and not the resource.
  if (policy::pattern_for(resource)) allow(resource.host, true);
  for (const char* host : {"localhost", "127.0.0.1", "[::1]"}) {
    if (resource.is_loopback()) allow(host, false);
  }
  return std::make_shared<const policy::Policy>(std::move(own));
}

}  // namespace exec_server
