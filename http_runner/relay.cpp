#include "http_runner/relay.h"

namespace exec_server {
namespace {

class FailedTransfer final : public Transfer {
 public:
  FailedTransfer(EventLoop& loop, const CallContext& call, Sink& sink, Failure failure)
      : failure_(std::move(failure)),
        report_(loop, call.guarded([this, &sink] { sink.on_end(std::move(failure_)); })) {
    report_.schedule();
  }

  void pause() override {}
  void resume() override {}
  void cancel(const Failure& /*reason*/) override { report_.cancel(); }

 private:
  Failure failure_;
  Deferred report_;
};

}  // namespace

void Relay::fail(EventLoop& loop, const CallContext& call, const Failure& failure) {
  if (inner_) inner_->cancel(failure);
  if (!is_cancelled_) failing_ = fail_soon(loop, call, sink_, failure);
}

std::unique_ptr<Transfer> fail_soon(EventLoop& loop, const CallContext& call, Sink& sink,
                                    Failure failure) {
  return std::make_unique<FailedTransfer>(loop, call, sink, std::move(failure));
}

}  // namespace exec_server
