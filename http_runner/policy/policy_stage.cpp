#include "http_runner/policy/policy_stage.h"

#include "http_runner/policy/refusals.h"
#include "http_runner/relay.h"
#include "support/log.h"

namespace exec_server {
namespace {

class JudgedTransfer final : public Relay, public AddressGuard {
 public:
  JudgedTransfer(std::shared_ptr<const policy::Policy> policy, const StageInput& input, Sink& sink,
                 Log* log)
      : Relay(sink),
        route_{std::move(policy), this},
        report_(input.report),
        log_(log),
        subject_(input.request, input.call.client) {}
  ~JudgedTransfer() override { inner_.reset(); }

  void begin(EventLoop& loop, const StageInput& input, Stage& next) {
    auto failure = judge();
    route_.proxy = route_.policy->proxy_for(input.request.url);
    inner_ = failure ? fail_soon(loop, sink_, std::move(*failure))
                     : next.start(input.with(route_), *this);
  }

  std::optional<Failure> refuse(const IpAddress& address) override {
    // judge() has dealt with the address in the URL.
    if (address == subject_.address) return std::nullopt;
    const auto refusal = route_.policy->judge_address(subject_, verdict_, address);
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
      report_.decision = Decision::denied;
      report_.rule = refusing_rule_;
    }
    sink_.on_end(std::move(failure));
  }

 private:
  std::optional<Failure> judge() {
    const Request& request = subject_.request;
    if (route_.policy->has_secrets() || !request.secret_headers.empty()) {
      policy::SecretChoice choice = route_.policy->choose_secrets(subject_);
      route_.secrets = std::move(choice.uses);
      if (choice.refused != nullptr && !request.is_redirect) {
        const policy::Refusal refusal = policy::unavailable_secret(subject_, *choice.refused);
        record(refusal);
        return Failure{ErrorKind::denied, refusal.reason, true};
      }
    }
    verdict_ = route_.policy->judge(subject_);
    record(verdict_.refusal);
    if (!verdict_.refusal || !verdict_.refusal->is_enforced) return std::nullopt;
    return Failure{ErrorKind::denied, verdict_.refusal->reason};
  }

  void record(const std::optional<policy::Refusal>& refusal) {
    if (!refusal) {
      report_.decision = Decision::allowed;
      if (verdict_.allowed_by != nullptr) report_.rule = verdict_.allowed_by->label;
      return;
    }
    report_.decision = refusal->is_enforced ? Decision::denied : Decision::would_deny;
    report_.rule = refusal->rule;
    if (!refusal->is_enforced && log_ != nullptr) {
      log_->warn("{}", policy::describe_unenforced(*refusal));
      log_ = nullptr;  // once is enough for one hop
    }
  }

  Route route_;
  HopReport& report_;
  Log* log_;
  policy::Subject subject_;
  policy::Verdict verdict_;
  std::string_view refusing_rule_;
};

}  // namespace

std::unique_ptr<Transfer> PolicyStage::start(const StageInput& input, Sink& sink) {
  auto transfer = std::make_unique<JudgedTransfer>(policy_, input, sink, log_);
  transfer->begin(loop_, input, next_);
  return transfer;
}

}  // namespace exec_server
