#include "http_runner/relay.h"

namespace exec_server {
namespace {

class FailedTransfer final : public Transfer {
 public:
  FailedTransfer(EventLoop& loop, Sink& sink, Failure failure)
      : failure_(std::move(failure)),
        report_(loop, [this, &sink] { sink.on_end(std::move(failure_)); }) {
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

std::unique_ptr<Transfer> fail_soon(EventLoop& loop, Sink& sink, Failure failure) {
  return std::make_unique<FailedTransfer>(loop, sink, std::move(failure));
}

}  // namespace exec_server
