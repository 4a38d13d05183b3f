#pragma once

#include <memory>

#include "exec_server/session/outbox.h"
#include "exec_server/session/services.h"
#include "exec_server/session/upload.h"
#include "http_runner/fetch.h"
#include "protocol/http_params.h"

namespace exec_server {

// One http/request: turns the events of its Fetch into messages, and counts them. The subclasses
// decide how the response reaches the client.
class RpcCall : protected Fetch::Listener, protected Outbox::Source {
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
    Outbox& outbox;
    Dialect dialect;
    std::string id;
    Buffer body;  // which the request views, unless it has the next as its source
    std::unique_ptr<Upload> upload;
    CallOptions options;
  };

  ~RpcCall() override;

  void start() { fetch_.start(order_.services.runner); }
  // Sends the last message now, whatever the outbox's state, and so destroys the call. With
  // `salvage`, what has arrived is sent first, and a response that is whole is still a success.
  void abort(const Failure& reason, bool salvage);

  // Ends the call if the delta is wrong. `delta` is what is wrong with it if it could not be read.
  void add_upload(const Result<UploadDelta>& delta);
  virtual void add_credit(std::uint64_t /*bytes*/) {}
  // Whether this is a standing event stream, as MCP clients hold, with nothing to say since `time`.
  virtual bool is_idle_since(TimePoint /*time*/) const { return false; }

  const std::string& id() const { return order_.id; }
  const CallOptions& options() const { return order_.options; }
  const Outbox& outbox() const { return order_.outbox; }
  bool has_replied() const { return has_replied_; }

  std::uint64_t number = 0;  // in the order of acceptance; the owner sets it

 protected:
  RpcCall(Order&& order, Request&& request, const CallContext& context);

  // The response, for the subclass. After take_end() nothing more comes.
  virtual void take_head(const ResponseHead& head) = 0;
  virtual void take_data(std::string_view bytes) = 0;
  virtual void take_end() = 0;
  // Sends all that may be sent, then the last message, and calls finish().
  virtual void send_last(bool salvage) = 0;

  void set_paused(bool is_paused);
  void stop_for_memory() { fetch_.stop(out_of_memory(fetch_.call().memory)); }
  void send_reply(Buffer message);
  void send_failure(const Failure& failure);
  void finish();

  Order order_;
  Fetch fetch_;

 private:
  void on_head(const ResponseHead& head) final;
  void on_data(std::string_view bytes) final;
  void on_end() final;

  Lease id_memory_;
  bool has_replied_ = false;
  bool is_counted_as_paused_ = false;
};

}  // namespace exec_server
