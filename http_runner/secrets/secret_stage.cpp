#include "http_runner/secrets/secret_stage.h"

#include "http_runner/policy/policy.h"
#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "http_runner/secrets/scrubber.h"

namespace exec_server {
namespace {

class SecretTransfer final : public Relay {
 public:
  SecretTransfer(EventLoop& loop, Stage& next, Request request, Hop& hop, Sink& sink,
                 const std::vector<policy::SecretUse>& uses)
      : Relay(sink),
        request_(std::move(request)),
        report_encoded_(loop, [this] { sink_.on_end(encoded_failure()); }) {
    request_.decompress = true;
    offer_only_decodable_codings(request_.headers);
    for (const policy::SecretUse& use : uses) {
      const Secret& secret = *use.secret;
      remove_header(request_.headers, secret.header);
      request_.headers.push_back({secret.header, std::string(use.prefix) + secret.value});
      scrubber_.add(secret.texts);
      hop.secrets.push_back(secret.name);
    }
    inner_ = next.start(request_, hop, *this);
  }

  ~SecretTransfer() override { inner_.reset(); }

  void cancel(const Failure& reason) override {
    report_encoded_.cancel();
    Relay::cancel(reason);
  }

  void on_head(ResponseHead head) override {
    if (can_have_body(request_.method, head.status) && is_still_encoded(head.headers)) {
      inner_->cancel(encoded_failure());
      report_encoded_.schedule();
      return;
    }
    scrubber_.scrub(head.headers);
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override { pass_on(scrubber_.feed(bytes)); }

  void on_end(std::optional<Failure> failure) override {
    pass_on(scrubber_.finish(failure.has_value()));
    if (is_cancelled_) return;
    if (failure) scrubber_.scrub(failure->message);
    sink_.on_end(std::move(failure));
  }

 private:
  static Failure encoded_failure() {
    return {ErrorKind::decode,
            "the response has an encoding other than gzip or zstd, so it cannot be searched for "
            "the secret that the request carried"};
  }

  void pass_on(std::string_view bytes) {
    if (!bytes.empty()) sink_.on_data(bytes);
  }

  Request request_;
  Scrubber scrubber_;
  Deferred report_encoded_;
};

}  // namespace

std::unique_ptr<Transfer> SecretStage::start(const Request& request, Hop& hop, Sink& sink) {
  if (!hop.policy || !hop.policy->has_secrets()) return next_.start(request, hop, sink);
  const policy::SecretChoice choice = hop.policy->choose_secrets(policy::Subject(request));
  if (choice.uses.empty()) return next_.start(request, hop, sink);
  return std::make_unique<SecretTransfer>(loop_, next_, request, hop, sink, choice.uses);
}

}  // namespace exec_server
