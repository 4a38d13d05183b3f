#include "http_runner/policy/policy_stage.h"

#include "http_runner/policy/refusals.h"
#include "http_runner/relay.h"
#include "support/log.h"

namespace exec_server {
namespace {

class JudgedTransfer final : public Relay, public AddressGuard {
 public:
  JudgedTransfer(const Request& request, Hop& hop, Sink& sink, Log* log)
      : Relay(sink), hop_(hop), log_(log), subject_(request) {}

  ~JudgedTransfer() override {
    inner_.reset();
    hop_.address_guard = nullptr;
  }

  void begin(EventLoop& loop, Stage& next) {
    if (auto failure = judge()) {
      inner_ = fail_soon(loop, sink_, std::move(*failure));
      return;
    }
    hop_.address_guard = this;
    hop_.proxies = hop_.policy->proxies();
    inner_ = next.start(subject_.request, hop_, *this);
  }

  std::optional<Failure> refuse(const IpAddress& address) override {
    // judge() has dealt with the address in the URL.
    if (address == subject_.address) return std::nullopt;
    const auto refusal = hop_.policy->judge_address(subject_, verdict_, address);
    if (refusal && refusal->is_enforced) {
      refusing_rule_ = refusal->rule;
      return Failure{ErrorKind::denied, refusal->reason};
    }
    if (!verdict_.refusal) record(refusal);
    return std::nullopt;
  }

  void on_end(std::optional<Failure> failure) override {
    // One refused address does not deny the hop, since the name may have another that passes.
    if (failure && failure->kind == ErrorKind::denied) {
      hop_.decision = Decision::denied;
      hop_.rule = refusing_rule_;
    }
    sink_.on_end(std::move(failure));
  }

 private:
  std::optional<Failure> judge() {
    const Request& request = subject_.request;
    if (!request.secret_headers.empty() && !request.is_redirect) {
      if (const SecretHeader* header = hop_.policy->choose_secrets(subject_).refused) {
        const policy::Refusal refusal = policy::unavailable_secret(subject_, *header);
        record(refusal);
        return Failure{ErrorKind::denied, refusal.reason, true};
      }
    }
    verdict_ = hop_.policy->judge(subject_);
    record(verdict_.refusal);
    if (!verdict_.refusal || !verdict_.refusal->is_enforced) return std::nullopt;
    return Failure{ErrorKind::denied, verdict_.refusal->reason};
  }

  void record(const std::optional<policy::Refusal>& refusal) {
    if (!refusal) {
      hop_.decision = Decision::allowed;
      if (verdict_.allowed_by != nullptr) hop_.rule = verdict_.allowed_by->label;
      return;
    }
    hop_.decision = refusal->is_enforced ? Decision::denied : Decision::would_deny;
    hop_.rule = refusal->rule;
    if (!refusal->is_enforced && log_ != nullptr) {
      log_->warn("{}", policy::describe_unenforced(*refusal));
      log_ = nullptr;  // once is enough for one hop
    }
  }

  Hop& hop_;
  Log* log_;
  policy::Subject subject_;
  policy::Verdict verdict_;
  std::string_view refusing_rule_;
};

}  // namespace

std::unique_ptr<Transfer> PolicyStage::start(const Request& request, Hop& hop, Sink& sink) {
  hop.policy = policy_;
  auto transfer = std::make_unique<JudgedTransfer>(request, hop, sink, log_);
  transfer->begin(loop_, next_);
  return transfer;
}

}  // namespace exec_server
