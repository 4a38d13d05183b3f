#include "http_runner/secrets/secret_stage.h"

#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "http_runner/secrets/scrubber.h"
#include "http_runner/secrets/secret.h"

namespace exec_server {
namespace {

class SecretTransfer final : public Relay {
 public:
  SecretTransfer(EventLoop& loop, Stage& next, const StageInput& input, Sink& sink)
      : Relay(sink),
        request_(input.request),
        report_encoded_(loop, input.call.guarded([this] { sink_.on_end(encoded_failure()); })) {
    request_.decompress = true;
    offer_only_decodable_codings(request_.headers);
    for (const SecretUse& use : input.route.secrets) {
      const Secret& secret = *use.secret;
      remove_header(request_.headers, secret.header);
      request_.headers.push_back({secret.header, std::string(use.prefix) + secret.value});
      scrubber_.add(secret.texts);
      input.report.secrets.push_back(secret.name);
    }
    inner_ = next.start(input.with(request_), *this);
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

std::unique_ptr<Transfer> SecretStage::start(const StageInput& input, Sink& sink) {
  if (input.route.secrets.empty()) return next_.start(input, sink);
  return std::make_unique<SecretTransfer>(loop_, next_, input, sink);
}

}  // namespace exec_server
