#include "http_runner/secrets/secret_stage.h"

#include <fmt/core.h>

#include "http_runner/gather.h"
#include "http_runner/secrets/aws/signature.h"
#include "http_runner/secrets/codings.h"
#include "http_runner/secrets/frame_scrubber.h"
#include "http_runner/secrets/oauth/discovery.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxKeptScrubbers = 256;
// An upload that says it is no larger is kept, so that it can go again with another token.
constexpr std::size_t kMaxRepeatedUpload = 4 * kMiB;

// How long a request waits for a refresh while the old value is still good.
constexpr Duration kPatienceForRefresh = std::chrono::milliseconds(500);

// In place of any parameter of that name, such as one that holds a placeholder.
void set_parameter(Url& url, const std::string& name, const std::string& escaped_value) {
  std::string query;
  if (url.query && !url.query->empty()) {
    for (const std::string_view pair : split_at(*url.query, '&')) {
      if (percent_decode(pair.substr(0, pair.find('='))) != name) query.append(pair).append("&");
    }
  }
  url.query = fmt::format("{}{}={}", query, percent_encode(name, "-._~"), escaped_value);
}

Failure missing_value(const Secret& secret, const Error& problem) {
  // A file's problem would tell a client where the file lies.
  const bool is_told = secret.source.kind == SecretSource::Kind::command || secret.oauth;
  return {ErrorKind::denied,
          fmt::format("the request needs the secret {}, which is not available: {}", secret.name,
                      is_told ? problem.message : "the server's log has the cause")};
}

Failure missing_scope(const oauth::TokenSource& source, const std::string& scope) {
  return {ErrorKind::denied,
          fmt::format("the token lacks a scope that this request needs. {}",
                      source.client_id.empty()
                          ? "To add it, run: " + oauth::login_command(source.url, scope)
                          : fmt::format("Add `{}` to the secret's `scope`", printable(scope)))};
}

Failure unsearchable_response(std::string_view cause) {
  return {
      ErrorKind::decode,
      fmt::format("{}, so it cannot be searched for the secret that the request carried", cause)};
}

bool is_oauth(const SecretUse& use) { return use.secret->oauth != nullptr; }
bool is_aws(const SecretUse& use) { return use.secret->is_aws; }

}  // namespace

class SecretStage::Carrier final : public Relay {
 public:
  Carrier(SecretStage& stage, const StageInput& input, Sink& sink, std::optional<aws::Scope> scope)
      : Relay(sink),
        stage_(stage),
        given_(input),
        send_(stage.loop_, input.call.guarded([this] { send_when_ready(); })) {
    scope_ = std::move(scope);
    wait_for_values();
    send_when_ready();
  }

  ~Carrier() override { inner_.reset(); }

  void cancel(const Failure& reason) override {
    waits_.clear();
    patience_.reset();
    send_.cancel();
    Relay::cancel(reason);
  }

  void on_head(ResponseHead head) override {
    if (head.status == 401 && take_rejection()) return;
    scrubber_->scrub(head.headers);
    scrubber_->scrub(head.status_text);
    const auto token = std::ranges::find_if(uses(), is_oauth);
    if (head.status == 403 && token != uses().end() &&
        oauth::challenge_parameter(head.headers, "error") == "insufficient_scope") {
      // So that a new login counts from the next request on.
      if (token->secret->oauth->client_id.empty()) token->secret->state->expire();
      return give_up(
          missing_scope(*token->secret->oauth, oauth::challenge_parameter(head.headers, "scope")));
    }
    // AWS's secret key is never sent, and only an error quotes the rest. An object stays as stored.
    is_searched_ = head.status / 100 != 2 || !std::ranges::all_of(uses(), is_aws);
    // Part of a compressed file cannot be decoded, and ranges defeat scrubbing anyway.
    if (is_searched_ && can_have_body(request_.method, head.status) && head.status != 206 &&
        is_still_encoded(head.headers))
      return give_up(unsearchable_response("the response has an encoding that cannot be decoded"));
    if (head.status == 101) frames_ = FrameScrubber(*scrubber_);
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (!frames_) return pass_on(is_searched_ ? scrubber_->feed(bytes) : bytes);
    const auto clean = frames_->feed(bytes);
    clean ? pass_on(*clean)
          : give_up(unsearchable_response("on the WebSocket, " + clean.error().message));
  }

  void on_end(std::optional<Failure> failure) override {
    pass_on(scrubber_->finish(failure.has_value()));
    if (is_cancelled_) return;
    if (failure) scrubber_->scrub(failure->message);
    sink_.on_end(std::move(failure));
  }

 private:
  const std::vector<SecretUse>& uses() const { return given_.route.secrets; }
  void give_up(const Failure& failure) { fail(stage_.loop_, given_.call, failure); }

  void wait_for_values() {
    const TimePoint now = Clock::now();
    bool can_do_without = true;
    for (const SecretUse& use : uses()) {
      if (use.secret->state->is_fresh(now)) continue;
      waits_.emplace_back(stage_.refresher_, *use.secret, given_.route.policy, send_);
      can_do_without =
          can_do_without && use.secret->state->is_good_at(now + 2 * kPatienceForRefresh);
    }
    if (waits_.empty() || !can_do_without) return;
    patience_ = std::make_unique<Timer>(stage_.loop_, given_.call.guarded([this] {
      waits_.clear();
      send_.schedule();
    }));
    patience_->start(kPatienceForRefresh);
  }

  // Returns whether the request goes again, with another token.
  bool take_rejection() {
    bool has_other_token = false;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      SecretState& state = *uses()[i].secret->state;
      if (is_oauth(uses()[i])) {
        has_other_token = state.reject(*values_[i], is_repeat_);
      } else {
        state.doubt(*values_[i]);
      }
    }
    if (!has_other_token || !request_.body.can_be_read_again()) return false;
    is_repeat_ = true;
    inner_->cancel({ErrorKind::cancelled, "its token was rejected"});
    wait_for_values();
    send_.schedule();
    return true;
  }

  void send_when_ready() {
    waits_.remove_if([](const SecretRefresher::Wait& wait) { return wait.is_over(); });
    if (!waits_.empty()) return;
    patience_.reset();
    inner_.reset();
    values_.clear();
    for (const SecretUse& use : uses()) {
      auto value = use.secret->state->usable_value();
      if (!value) return give_up(missing_value(*use.secret, value.error()));
      values_.push_back(std::move(*value));
    }
    request_ = given_.request;
    given_.report.secrets.clear();
    if (!std::ranges::all_of(uses(), is_aws) || request_.kind != RequestKind::ordinary) {
      ask_for_plain_bytes(request_);
    } else {
      remove_header(request_.headers, "accept-encoding");  // an error must be searched
    }
    // A signature covers what the others add.
    for (const bool is_signing : {false, true}) {
      for (std::size_t i = 0; i < values_.size(); ++i) {
        if (is_aws(uses()[i]) == is_signing) add(*uses()[i].secret, uses()[i].prefix, *values_[i]);
      }
    }
    scrubber_ = stage_.scrubber_for(values_);
    start_inner(stage_.next_, given_.with(request_));
  }

  void add(const Secret& secret, std::string_view prefix, const SecretValue& value) {
    if (secret.is_aws) {
      if (!scope_) return;
      aws::sign(request_, *scope_, value.aws_keys, std::chrono::system_clock::now());
    } else if (secret.query.empty()) {
      remove_header(request_.headers, secret.header);
      request_.headers.push_back({secret.header, std::string(prefix) + value.sent});
    } else {
      set_parameter(request_.url, secret.query, percent_encode(prefix, "-._~") + value.sent);
    }
    given_.report.secrets.push_back(secret.name);
  }

  void pass_on(std::string_view bytes) {
    if (!bytes.empty()) sink_.on_data(bytes);
  }

  SecretStage& stage_;
  const StageInput given_;
  Request request_;  // with the secrets
  Rare<aws::Scope> scope_;
  Values values_;  // one for each secret of the route
  std::optional<Scrubber> scrubber_;
  Rare<FrameScrubber> frames_;
  bool is_searched_ = true;
  bool is_repeat_ = false;
  Deferred send_;
  std::unique_ptr<Timer> patience_;
  std::list<SecretRefresher::Wait> waits_;
};

std::unique_ptr<Transfer> SecretStage::start(const StageInput& input, Sink& sink) {
  const std::vector<SecretUse>& uses = input.route.secrets;
  if (uses.empty()) return next_.start(input, sink);
  const auto cannot_sign = [this](const StageInput& given, Sink& to, const std::string& cause) {
    return fail_soon(loop_, given.call, to,
                     {ErrorKind::denied, "the request cannot be signed for AWS: " + cause});
  };
  std::optional<aws::Scope> scope;
  if (const auto signer = std::ranges::find_if(uses, is_aws); signer != uses.end()) {
    auto found = aws::read_scope(input.request, signer->names_host);
    if (!found) return cannot_sign(input, sink, found.error().message);
    scope = std::move(*found);
    if (!scope && uses.size() == 1) return next_.start(input, sink);
  }
  const bool is_hashed =
      scope && aws::hashes_body(input.request) && input.request.kind == RequestKind::ordinary;
  const bool is_kept = std::ranges::any_of(uses, is_oauth) &&
                       input.request.body.length().value_or(SIZE_MAX) <= kMaxRepeatedUpload;
  if (!is_hashed && !is_kept)
    return std::make_unique<Carrier>(*this, input, sink, std::move(scope));
  return gather_body(loop_, input, sink, {aws::kMaxHashedBody},
                     [=, this](const StageInput& whole, Sink& to) -> std::unique_ptr<Transfer> {
                       if (!is_hashed || whole.request.body.source() == nullptr)
                         return std::make_unique<Carrier>(*this, whole, to, scope);
                       return cannot_sign(
                           whole, to,
                           fmt::format("its body is over {}, and it has no x-amz-content-sha256",
                                       format_size(aws::kMaxHashedBody)));
                     });
}

const Scrubber& SecretStage::scrubber_for(const Values& values) {
  if (const auto found = scrubbers_.find(values); found != scrubbers_.end()) return found->second;
  if (scrubbers_.size() == kMaxKeptScrubbers) scrubbers_.clear();
  std::vector<std::string> texts;
  for (const auto& value : values) {
    value->list_echoes(texts);
  }
  return scrubbers_.try_emplace(values, texts).first->second;
}

}  // namespace exec_server
