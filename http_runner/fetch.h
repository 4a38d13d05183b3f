#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

struct FetchDeadlines {
  std::optional<std::uint64_t> timeout_ms;          // for all hops and the whole body
  std::optional<std::uint64_t> idle_timeout_ms;     // for silence from the origin
  Duration cap{};                                   // the operator's; zero for none
  std::optional<std::uint64_t> connect_timeout_ms;  // for each hop, until its request can go out
};

// The runner's front door: one request on its way down the chain, with its deadlines and the
// memory and descriptor that it holds.
class Fetch final : Sink {
 public:
  // Hears a head, pieces and an end, and may call any method from there, but not destroy the fetch.
  class Listener {
   public:
    virtual void on_head(const ResponseHead& head) = 0;
    virtual void on_data(std::string_view bytes) = 0;
    virtual void on_eof() {}  // as in Sink
    // Once more if stop() or a deadline overtakes a response that still waits for its client.
    virtual void on_end() = 0;
    // Whether a response that has arrived whole is out of the deadlines' reach.
    virtual bool can_complete() const { return true; }

   protected:
    ~Listener() = default;
  };

  // What a fetch holds before its response.
  static std::size_t memory_needed(const Request& request);

  Fetch(EventLoop& loop, Request request, CallContext call, FetchDeadlines deadlines,
        Listener& listener);

  void start(Stage& chain);
  void set_paused(bool is_paused);
  // Ends the fetch with `reason`.
  void stop(const Failure& reason);

  // Counts what the listener keeps of the response.
  bool try_hold(std::size_t bytes) { return memory_.try_resize(base_memory_ + bytes); }
  void hold(std::size_t bytes) { memory_.resize(base_memory_ + bytes); }

  const Request& request() const { return request_; }
  const CallContext& call() const { return call_; }
  const HopReport& report() const { return report_; }
  const Url& url() const { return report_.previous ? *report_.redirected_to : request_.url; }
  TimePoint started() const { return started_; }
  bool was_sent() const { return report_.was_sent || report_.previous; }
  bool is_paused() const { return is_paused_; }
  bool has_ended() const { return has_ended_; }
  bool is_stopped() const { return is_stopped_; }  // by us, as opposed to by the origin
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  void on_head(ResponseHead head) override;
  void on_data(std::string_view bytes) override;
  void on_eof() override { listener_.on_eof(); }
  void on_end(std::optional<Failure> failure) override;

  void set_waiting(bool is_waiting);
  void check_deadlines();
  void time_out(const std::string& after, std::string_view limit);

  Request request_;
  CallContext call_;
  FetchDeadlines deadlines_;
  Listener& listener_;
  HopReport report_;
  std::size_t base_memory_;
  Lease memory_;
  Lease descriptor_;
  TimePoint started_;
  TimePoint quiet_since_;
  bool has_head_ = false;
  bool is_paused_ = false;
  bool is_waiting_ = false;  // for a person
  bool has_ended_ = false;
  bool is_stopped_ = false;
  bool is_capped_ = false;  // the cap sets the deadline, not the caller's timeout
  std::optional<Failure> failure_;
  TimePoint deadline_ = TimePoint::max();  // of the whole, until it has passed
  Timer timer_;                            // for whichever deadline is next
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace exec_server
