#include "exec_server/transport/acp_lane.h"

#include "protocol/http_messages.h"

namespace exec_server {

class AcpLane::Reader final : public Exchange {
 public:
  Reader(AcpLane& served, Responder& through) : lane(&served), responder(through) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ~Reader() override {
    if (lane == nullptr) return;
    lane->reader_ = nullptr;
    lane->owner_.on_reader_lost(*lane);
  }

  void on_sent() override {
    if (lane != nullptr) lane->drop_sent();
  }

  AcpLane* lane;  // null once the lane has gone
  Responder& responder;
};

AcpLane::~AcpLane() {
  if (reader_ == nullptr) return;
  reader_->lane = nullptr;
  reader_->responder.end_events();
}

std::unique_ptr<Exchange> AcpLane::attach(Responder& responder) {
  auto reader = std::make_unique<Reader>(*this, responder);
  reader_ = reader.get();
  for (Queued& queued : queue_) {
    pass_to_reader(queued);
  }
  return reader;
}

void AcpLane::write(Buffer message) {
  queued_bytes_ += message.size();
  queue_.push_back({std::make_shared<Buffer>(std::move(message))});
  if (reader_ != nullptr) pass_to_reader(queue_.back());
}

void AcpLane::pass_to_reader(Queued& queued) {
  Responder& responder = reader_->responder;
  responder.send_event(queued.message);
  queued.end = responder.http().total_sent() + responder.http().unsent();
}

void AcpLane::drop_sent() {
  while (!queue_.empty() && queue_.front().end <= reader_->responder.http().total_sent()) {
    queued_bytes_ -= queue_.front().message->size();
    queue_.pop_front();
  }
  outbox_.on_sent();
  owner_.on_lane_sent();
}

void AcpLane::fail_queued_terminals(const Failure& failure) {
  for (Queued& queued : queue_) {
    auto failed = as_failed_terminal(queued.message->view(), failure);
    if (!failed) continue;
    queued_bytes_ += failed->size() - queued.message->size();
    queued.message = std::make_shared<Buffer>(std::move(*failed));
  }
}

}  // namespace exec_server
