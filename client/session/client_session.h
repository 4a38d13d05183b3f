#pragma once

#include <deque>
#include <list>
#include <map>

#include "client/session/server_connection.h"
#include "client/session/upload_queue.h"
#include "support/quota.h"

namespace exec_server::client {

// Called from the loop only, never from inside a method of the session. Each may start and cancel
// calls.
class CallObserver {
 public:
  virtual void on_reply(Reply reply) = 0;
  // The bytes count against the stream's window until ClientSession::consumed() is told of them.
  virtual void on_data(Buffer bytes) = 0;
  virtual void on_end(std::optional<Error> error) = 0;  // exactly once, unless cancelled
  virtual void on_writable() {}  // after ClientSession::upload() has returned false
  virtual void on_eof() {}       // of raw bytes: the origin sends no more, but may still read

 protected:
  ~CallObserver() = default;
};

// Calls to one server, on one loop. It connects whenever a call finds no connection.
class ClientSession final : ServerConnection::Observer {
 public:
  using OnConnect = std::function<void(std::optional<Error>)>;
  using OnAnswer = std::function<void(const JsonValue* result)>;  // null on any failure

  // A server without windows cannot be slowed, so a stream fails when its reader is this far
  // behind.
  static constexpr std::size_t kMaxUnread = 64 * kMiB;
  // A server without uploads takes whole bodies. This is for all that have no response yet.
  static constexpr std::size_t kMaxGathered = 256 * kMiB;

  ClientSession(EventLoop& loop, ServerTarget target);

  // Connects now instead of with the first call. `observer` hears how this attempt ends and every
  // later one, and of each connection that is lost.
  void connect(OnConnect observer);
  // What the latest connection was told.
  const ServerInfo& server() const { return server_; }
  bool has_open_calls() const { return !calls_.empty(); }

  // A streamed call may have a `body`, which begins with `request.body` and goes on by upload().
  CallId start(Request request, Delivery delivery, CallObserver& observer,
               std::optional<StreamedBody> body = {});
  // Calls a method other than http/request. `params` is JSON.
  CallId ask(std::string_view method, std::string_view params, OnAnswer on_answer);

  // These ignore a call that has ended.
  // Takes all the bytes, of a body or after an upgrade or in a tunnel. Returns false if the writer
  // should now wait for on_writable().
  bool upload(CallId id, std::string_view bytes);
  void end_upload(CallId id);
  void hand_over(CallId id, CallObserver& observer);
  void consumed(CallId id, std::size_t bytes);
  void cancel(CallId id);

  // Ends the open calls, and any later one, as cancelled. Calls back once the sockets are closed.
  void close(std::function<void()> on_closed);

 private:
  struct OpenCall {
    CallObserver* observer = nullptr;  // null for a question
    OnAnswer on_answer;
    Buffer question;
    Delivery delivery = Delivery::buffered;
    Request request;                         // without its body, once that is sent
    ServerConnection* connection = nullptr;  // null until it is sent
    TimePoint started;
    std::unique_ptr<Timer> deadline;
    std::uint64_t next_seq = 0;  // 0 until the reply has come
    std::size_t unread = 0;
    std::size_t uncredited = 0;
    std::unique_ptr<UploadQueue> upload;
    std::optional<Lease> gathered;
    bool is_waiting = false;  // in waiting_
    bool is_awaiting_room = false;
    bool is_writer_waiting = false;
  };

  void on_ready(ServerConnection& connection) override;
  void on_message(const JsonValue& message) override;
  void on_lost(ServerConnection& connection, const Error& error) override;
  void on_room() override;
  void on_gone() override { tidy_.schedule(); }

  void open_connection();
  void enqueue(CallId id, OpenCall& call);
  void send_waiting();
  std::optional<Error> send_request(CallId id, OpenCall& call);
  std::optional<Error> hold_gathered(OpenCall& call);
  void await_room(CallId id, OpenCall& call);
  void wake_writer(CallId id);
  void take_reply(CallId id, OpenCall& call, const JsonValue& message);
  void take_delta(CallId id, OpenCall& call, const JsonValue& params);
  void abandon(CallId id, const Error& error);
  void end(CallId id, std::optional<Error> error);
  void end_calls_on(const ServerConnection* connection, const Error& error);
  void tidy();

  OpenCall* find(CallId id);

  EventLoop& loop_;
  ServerTarget target_;
  ServerInfo server_;
  // Besides the current one: those that are closing, or that a draining server is finishing.
  std::list<ServerConnection> connections_;
  ServerConnection* current_ = nullptr;
  Quota gathered_{kMaxGathered};
  std::map<CallId, OpenCall> calls_;
  std::deque<CallId> waiting_;
  std::deque<CallId> awaiting_room_;  // uploads, which take turns
  CallId last_id_ = kInitializeId;
  OnConnect on_connect_;
  std::function<void()> on_closed_;
  bool is_closed_ = false;
  Deferred send_waiting_;
  Deferred tidy_;
};

}  // namespace exec_server::client
