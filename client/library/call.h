#pragma once

#include "client/session/client_session.h"
#include "exec_server/client.h"

namespace exec_server::client {

// Joins a call in the session to a user's callbacks. Only post() is for other threads.
class Call::Impl final : public CallObserver, public std::enable_shared_from_this<Impl> {
 public:
  // Who reports that data is consumed: this, once on_data has returned, or a Stream's reader.
  enum class Credit { on_delivery, by_reader };

  Impl(EventLoop::Poster poster, StreamCallbacks callbacks, Credit credit)
      : poster_(std::move(poster)), callbacks_(std::move(callbacks)), credit_(credit) {}

  // Runs `task` on the loop, unless the call has ended by then.
  void post(std::function<void(Impl&)> task);

  void start(ClientSession& session, Request request, Delivery delivery,
             std::optional<StreamedBody> body);
  void write(std::string_view bytes);
  void end_upload() { session_->end_upload(id_); }
  void cancel();
  void set_paused(bool is_paused);
  void consumed(std::size_t bytes);

 private:
  void on_reply(Reply reply) override;
  void on_data(Buffer bytes) override;
  void on_end(std::optional<Error> error) override;
  void on_writable() override;

  EventLoop::Poster poster_;
  StreamCallbacks callbacks_;
  Credit credit_;
  ClientSession* session_ = nullptr;
  CallId id_ = 0;
  std::shared_ptr<Impl> self_;  // for as long as the session may call
  bool is_paused_ = false;
  std::size_t withheld_ = 0;
};

}  // namespace exec_server::client
