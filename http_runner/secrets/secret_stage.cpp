#include "http_runner/secrets/secret_stage.h"

#include <fmt/core.h>

#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxKeptScrubbers = 256;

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
  const bool is_command = secret.source.kind == SecretSource::Kind::command;
  return {ErrorKind::denied,
          fmt::format("the request needs the secret {}, which is not available: {}", secret.name,
                      is_command ? problem.message : "the server's log has the cause")};
}

Failure unsearchable_response() {
  return {ErrorKind::decode,
          "the response has an encoding that cannot be decoded, so it cannot be searched for the "
          "secret that the request carried"};
}

}  // namespace

class SecretStage::Carrier final : public Relay {
 public:
  Carrier(SecretStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        request_(input.request),
        input_(input.with(request_)),
        send_(stage.loop_, input.call.guarded([this] { send_when_ready(); })) {
    const TimePoint now = Clock::now();
    for (const SecretUse& use : input.route.secrets) {
      if (use.secret->state->is_fresh(now)) continue;
      waits_.emplace_back(stage.refresher_, *use.secret, send_);
    }
    send_when_ready();
  }

  ~Carrier() override { inner_.reset(); }

  void cancel(const Failure& reason) override {
    waits_.clear();
    send_.cancel();
    Relay::cancel(reason);
  }

  void on_head(ResponseHead head) override {
    for (std::size_t i = 0; head.status == 401 && i < values_.size(); ++i) {
      input_.route.secrets[i].secret->state->doubt(*values_[i]);
    }
    // Part of a compressed file cannot be decoded, and ranges defeat scrubbing anyway.
    if (can_have_body(request_.method, head.status) && head.status != 206 &&
        is_still_encoded(head.headers)) {
      return fail(stage_.loop_, input_.call, unsearchable_response());
    }
    // Bytes held back could be the end of a message that the client must answer.
    if (head.status == 101) scrubber_->never_delay();
    scrubber_->scrub(head.headers);
    scrubber_->scrub(head.status_text);
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override { pass_on(scrubber_->feed(bytes)); }

  void on_end(std::optional<Failure> failure) override {
    pass_on(scrubber_->finish(failure.has_value()));
    if (is_cancelled_) return;
    if (failure) scrubber_->scrub(failure->message);
    sink_.on_end(std::move(failure));
  }

 private:
  void send_when_ready() {
    waits_.remove_if([](const SecretRefresher::Wait& wait) { return wait.is_over(); });
    if (!waits_.empty()) return;
    for (const SecretUse& use : input_.route.secrets) {
      auto value = use.secret->state->usable_value();
      if (!value) return fail(stage_.loop_, input_.call, missing_value(*use.secret, value.error()));
      values_.push_back(std::move(*value));
    }
    ask_for_plain_bytes(request_);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      add(*input_.route.secrets[i].secret, input_.route.secrets[i].prefix, values_[i]->sent);
    }
    scrubber_ = stage_.scrubber_for(values_);
    start_inner(stage_.next_, input_);
  }

  void add(const Secret& secret, std::string_view prefix, const std::string& sent) {
    if (secret.query.empty()) {
      remove_header(request_.headers, secret.header);
      request_.headers.push_back({secret.header, std::string(prefix) + sent});
    } else {
      set_parameter(request_.url, secret.query, percent_encode(prefix, "-._~") + sent);
    }
    input_.report.secrets.push_back(secret.name);
  }

  void pass_on(std::string_view bytes) {
    if (!bytes.empty()) sink_.on_data(bytes);
  }

  SecretStage& stage_;
  Request request_;
  StageInput input_;
  Values values_;  // one for each secret of the route
  std::optional<Scrubber> scrubber_;
  Deferred send_;
  std::list<SecretRefresher::Wait> waits_;
};

std::unique_ptr<Transfer> SecretStage::start(const StageInput& input, Sink& sink) {
  if (input.route.secrets.empty()) return next_.start(input, sink);
  return std::make_unique<Carrier>(*this, input, sink);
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
