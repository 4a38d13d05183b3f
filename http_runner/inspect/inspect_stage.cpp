#include "http_runner/inspect/inspect_stage.h"

#include "support/units.h"

namespace exec_server {
namespace {

class InspectedHop final : public Relay, BodySource::Reader {
 public:
  InspectedHop(EventLoop& loop, Stage& next, const StageInput& input, Sink& sink,
               std::unique_ptr<Inspection> inspection)
      : Relay(sink),
        loop_(loop),
        next_(next),
        input_(input),
        inspection_(std::move(inspection)),
        memory_(input.call.memory),
        send_refusal_(loop, input.call.guarded([this] { send_refusal(); })) {
    input.route.judge->judge_intent(inspection_->intent(),
                                    [this](const Verdict& verdict) { obey(verdict); });
  }
  ~InspectedHop() override {
    if (unwanted_ != nullptr) unwanted_->set_reader(nullptr);
  }

 private:
  void on_body_ready() override { send_refusal_.schedule(); }

  void obey(const Verdict& verdict) {
    const std::unique_ptr<Inspection> inspection = std::move(inspection_);
    const std::optional<Failure> denial = verdict.denial();
    if (!denial) return set_inner(inspection->start(loop_, next_, input_, *this));
    refusal_ = inspection->refuse(verdict, input_);
    if (!refusal_) return fail(loop_, input_.call, *denial);
    cause_ = verdict.cause;
    memory_.resize(refusal_->body.size());
    if (refusal_->follows_upload) unwanted_ = input_.request.body.source();
    if (unwanted_ != nullptr) unwanted_->set_reader(this);
    send_refusal_.schedule();
  }

  void send_refusal() {
    if (unwanted_ != nullptr && !is_cancelled_) {
      input_.report.last_heard = Clock::now();
      unwanted_->consume(unwanted_->available().size());
      if (!unwanted_->available().empty()) return send_refusal_.schedule();
      if (!unwanted_->has_ended()) return;
      std::exchange(unwanted_, nullptr)->set_reader(nullptr);
    }
    const Headers headers{{"content-type", refusal_->content_type},
                          {"content-length", std::to_string(refusal_->body.size())},
                          {kRefusalHeader, printable(cause_, kKiB)}};
    if (!is_cancelled_) sink_.on_head({200, headers, "OK"});
    if (!is_cancelled_) sink_.on_data(refusal_->body.view());
    if (!is_cancelled_) sink_.on_end(std::nullopt);
  }

  EventLoop& loop_;
  Stage& next_;
  const StageInput input_;
  std::unique_ptr<Inspection> inspection_;  // until the verdict
  Rare<Inspection::Answer> refusal_;
  std::string cause_;
  BodySource* unwanted_ = nullptr;  // the rest of a refused upload
  Lease memory_;
  Deferred send_refusal_;
};

}  // namespace

std::unique_ptr<Transfer> InspectStage::start(const StageInput& input, Sink& sink) {
  const Judge* judge = input.route.judge;
  const bool is_judged = judge != nullptr && judge->cares_about(inspector_->topic());
  if (!inspector_->takes(input.request, is_judged, input.report)) return next_.start(input, sink);
  const auto inspect = [this, is_judged](const StageInput& whole,
                                         Sink& to) -> std::unique_ptr<Transfer> {
    auto inspection = inspector_->inspect(whole, is_judged);
    if (!is_judged) return inspection->start(loop_, next_, whole, to);
    return std::make_unique<InspectedHop>(loop_, next_, whole, to, std::move(inspection));
  };
  return gather_body(loop_, input, sink, inspector_->appetite(input.request), inspect);
}

}  // namespace exec_server
