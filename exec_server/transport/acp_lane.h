#pragma once

#include <deque>

#include "exec_server/session/outbox.h"
#include "exec_server/transport/responder.h"

namespace exec_server {

// One event stream of an /acp connection. It keeps each message until the whole of it has left,
// so what one reader did not get is there for the next.
class AcpLane final : Outlet {
 public:
  class Owner {
   public:
    virtual void on_reader_lost(AcpLane& lane) = 0;
    virtual void on_lane_sent() = 0;

   protected:
    ~Owner() = default;
  };

  AcpLane(EventLoop& loop, Quota& memory, Owner& owner)
      : owner_(owner), outbox_(loop, *this, memory) {}
  ~AcpLane();  // ends the reader's response

  // Serves the lane to a GET whose events have begun, for as long as the result lives.
  std::unique_ptr<Exchange> attach(Responder& responder);

  // Makes the streams that ended while their last reader was being lost end with `failure`.
  void fail_queued_terminals(const Failure& failure);

  Outbox& outbox() { return outbox_; }
  bool has_reader() const { return reader_ != nullptr; }
  bool is_empty() const { return queue_.empty(); }
  bool is_unused() const { return is_empty() && !has_reader() && !outbox_.has_sources(); }

 private:
  class Reader;
  struct Queued {
    std::shared_ptr<const Buffer> message;
    std::uint64_t end = 0;  // the reader's total_sent() once the message has left
  };

  void write(Buffer message) override;
  std::size_t unsent() const override { return queued_bytes_; }

  void pass_to_reader(Queued& queued);
  void drop_sent();

  Owner& owner_;
  Reader* reader_ = nullptr;
  std::deque<Queued> queue_;
  std::size_t queued_bytes_ = 0;
  Outbox outbox_;
};

}  // namespace exec_server
