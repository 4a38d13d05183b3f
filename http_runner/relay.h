#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

// A transfer in the middle of the chain that passes everything on. A stage overrides what it
// cares about.
class Relay : public Transfer, public Sink {
 public:
  void pause() override {
    is_paused_ = true;
    if (inner_) inner_->pause();
  }
  void resume() override {
    is_paused_ = false;
    if (inner_) inner_->resume();
  }
  void cancel(const Failure& reason) override {
    is_cancelled_ = true;
    if (inner_) inner_->cancel(reason);
    if (failing_) failing_->cancel(reason);
  }

  void on_head(ResponseHead head) override { sink_.on_head(std::move(head)); }
  void on_data(std::string_view bytes) override { sink_.on_data(bytes); }
  void on_eof() override { sink_.on_eof(); }
  void on_end(std::optional<Failure> failure) override { sink_.on_end(std::move(failure)); }

 protected:
  explicit Relay(Sink& sink) : sink_(sink) {}

  // For a stage that waits for something first, during which it may have been paused.
  void start_inner(Stage& next, const StageInput& input) { set_inner(next.start(input, *this)); }
  void set_inner(std::unique_ptr<Transfer> inner) {
    inner_ = std::move(inner);
    if (is_paused_) inner_->pause();
  }

  // Cancels what is below, and gives the sink `failure` at the end of the turn. Any callback may
  // call it, where the sink may not be told of the end.
  void fail(EventLoop& loop, const CallContext& call, const Failure& failure);
  bool has_failed() const { return failing_ != nullptr; }

  Sink& sink_;
  // If it was started on members of the derived class, that class's destructor must reset it.
  std::unique_ptr<Transfer> inner_;
  // Any call to the sink can set this, after which the sink must not be called again.
  bool is_cancelled_ = false;
  bool is_paused_ = false;  // by the sink

 private:
  std::unique_ptr<Transfer> failing_;
};

// A transfer that only reports `failure`, at the end of the turn.
std::unique_ptr<Transfer> fail_soon(EventLoop& loop, const CallContext& call, Sink& sink,
                                    Failure failure);

}  // namespace exec_server
