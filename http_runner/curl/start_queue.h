#pragma once

#include <list>
#include <utility>

#include "http_runner/curl/dial_pacing.h"
#include "net/event_loop.h"

namespace exec_server {

// Starts transfers a few milliseconds' worth at a time. While there is a backlog, askers take
// turns, so one client's burst does not hold up another's request.
class StartQueue {
 public:
  class Waiter;

 private:
  struct Place {
    Waiter* waiter;
    std::size_t asker;
    std::size_t rank = 0;
  };

 public:
  class Waiter {
   public:
    virtual void on_turn() = 0;

   protected:
    explicit Waiter(std::size_t asker) : asker_(asker) {}
    virtual ~Waiter() { leave_queue(); }

    std::size_t asker() const { return asker_; }  // a hash
    void leave_queue() {
      if (queue_ != nullptr) std::exchange(queue_, nullptr)->places_.erase(place_);
    }

   private:
    friend class StartQueue;

    std::size_t asker_;
    StartQueue* queue_ = nullptr;
    std::list<Place>::iterator place_;
  };

  // `run_started` makes libcurl do the first steps of those that have had their turn.
  StartQueue(EventLoop& loop, std::function<void()> run_started);

  void add(Waiter& waiter);

  void on_tls_dial();
  void on_handshake_done();
  void on_connection_free();

 private:
  void run();
  void pause_for(Duration pause);

  std::function<void()> run_started_;
  DialPacing pacing_;
  std::list<Place> places_;
  bool has_newcomers_ = false;
  Deferred soon_;
  Timer after_other_work_;
};

}  // namespace exec_server
