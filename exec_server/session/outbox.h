#pragma once

#include <boost/intrusive/list.hpp>

#include "net/event_loop.h"
#include "support/buffer.h"
#include "support/quota.h"
#include "support/units.h"

namespace exec_server {

// A transport's way out: it takes whole messages, always, and says how much has not left yet.
class Outlet {
 public:
  virtual void write(Buffer message) = 0;
  virtual std::size_t unsent() const = 0;

 protected:
  ~Outlet() = default;
};

// Decides whose message goes next. Calls keep their own data and are asked for it in turn while
// the outlet has room, so the queue that a small reply has to wait behind stays short.
class Outbox {
 public:
  class Source : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    // Sends what it has. It may ask for another turn, or destroy itself.
    virtual void take_turn() = 0;

   protected:
    explicit Source(Outbox& outbox) : outbox_(outbox) { ++outbox_.source_count_; }
    virtual ~Source() { --outbox_.source_count_; }

    Outbox& outbox_;

   private:
    friend class Outbox;

    bool is_bulk_ = false;
  };

  Outbox(EventLoop& loop, Outlet& outlet, Quota& memory);

  // Gives `source` a turn, at the end of this turn of the loop or when there is room.
  void request_turn(Source& source, std::size_t size);
  // Outside a turn, only for answers that cannot wait for one.
  void send(Buffer message);
  // The transport calls this when unsent() has fallen.
  void on_sent();

  bool has_sources() const { return source_count_ > 0; }
  bool is_congested() const { return outlet_.unsent() >= kBulkMark; }
  // The client goes on asking for answers that it does not read.
  bool is_overflowing() const { return outlet_.unsent() > unsent_after_turn_ + overflow_cap_; }
  std::size_t overflow_cap() const { return overflow_cap_; }

 private:
  using Queue = boost::intrusive::list<Source, boost::intrusive::constant_time_size<false>>;

  static constexpr std::size_t kBulkMark = 256 * kKiB;

  Queue* next_queue();
  void give_turns();

  Outlet& outlet_;
  Lease memory_;
  std::size_t overflow_cap_;
  std::size_t source_count_ = 0;
  Queue small_;
  Queue bulk_;
  std::size_t sent_since_bulk_ = 0;
  std::size_t unsent_after_turn_ = 0;
  Deferred give_turns_;
};

}  // namespace exec_server
