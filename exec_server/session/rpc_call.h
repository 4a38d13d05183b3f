#pragma once

#include <memory>

#include "exec_server/session/outbox.h"
#include "exec_server/session/services.h"
#include "protocol/http_params.h"

namespace exec_server {

// One http/request, from acceptance to its last message: its transfer, deadlines and accounting.
// The subclasses decide how the response reaches the client.
class RpcCall : protected Sink, protected Outbox::Source {
 public:
  class Owner {
   public:
    // The reply has been sent.
    virtual void on_answered(RpcCall& call) = 0;
    // The last message has been sent. Destroys the call.
    virtual void on_finished(RpcCall& call) = 0;

   protected:
    ~Owner() = default;
  };

  struct Order {
    Services& services;
    Owner& owner;
    Account& account;
    Outbox& outbox;
    Dialect dialect;
    std::string id;
    Request request;
    Buffer body;
    CallOptions options;
  };

  // What a call holds before its response, as counted against --max-memory.
  static std::size_t memory_needed(const Request& request);

  ~RpcCall() override;

  void start();
  // Sends the last message now, whatever the outbox's state, and so destroys the call. With
  // `salvage`, what has arrived is sent first, and a response that is whole is still a success.
  void abort(const Failure& reason, bool salvage);

  const std::string& id() const { return order_.id; }
  const CallOptions& options() const { return order_.options; }
  const Outbox& outbox() const { return order_.outbox; }
  bool has_replied() const { return has_replied_; }

  std::uint64_t number = 0;  // in the order of acceptance; the owner sets it

 protected:
  explicit RpcCall(Order order);

  // The response, for the subclass. After stop() or take_end() nothing more comes.
  virtual void take_head(const ResponseHead& head, const Url& url) = 0;
  virtual void take_data(std::string_view bytes) = 0;
  virtual void take_end() = 0;
  // Sends all that may be sent, then the last message, and calls finish().
  virtual void send_last(bool salvage) = 0;
  // Whether a response that has arrived whole needs nothing but room in the outbox.
  virtual bool can_complete() const { return true; }

  // Ends the transfer with `reason`. Safe from inside take_head() and take_data().
  void stop(const Failure& reason);
  void set_paused(bool is_paused);
  bool try_hold(std::size_t bytes) { return memory_.try_resize(base_memory_ + bytes); }
  void hold(std::size_t bytes) { memory_.resize(base_memory_ + bytes); }
  void send_reply(Buffer message);
  void send_failure(const Failure& failure);
  void finish();

  Order order_;
  bool has_ended_ = false;
  bool is_stopped_ = false;  // by us, as opposed to by the origin
  std::optional<Failure> failure_;

 private:
  void on_head(ResponseHead head) final;
  void on_data(std::string_view bytes) final;
  void on_end(std::optional<Failure> failure) final;

  void start_timers();
  void on_deadline();
  void check_idle();
  void time_out(const std::string& message);
  const Url& current_url() const;

  Hop hop_;
  std::size_t base_memory_;
  Lease memory_;
  Lease descriptor_;
  TimePoint started_;
  TimePoint quiet_since_;
  bool has_head_ = false;
  bool has_replied_ = false;
  bool is_paused_ = false;
  bool is_capped_ = false;  // --max-request-time sets the deadline, not timeoutMs
  Timer deadline_;
  Timer idle_timer_;
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace exec_server
