#pragma once

#include "exec_server/session/call_table.h"
#include "exec_server/session/descriptions.h"

namespace exec_server {

// One client's conversation, on any transport: the handshake, the methods and the calls in
// flight. It does no I/O. Destroying it cancels its work.
class Session {
 public:
  enum class Mode : std::uint8_t {
    negotiated,  // `initialize` chooses the dialect
    standard,
    one_shot,  // standard, with no handshake
    batch,     // one-shot, with no streams, and one response limit for all
  };

  // `on_idle` is called when the last call has finished, and must not destroy the session.
  Session(Services& services, Account& account, Mode mode, std::function<void()> on_idle);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Every answer to a message goes to the outbox that came with it, which outlives the session.
  void receive(Buffer& text, Outbox& outbox);
  void receive(const JsonValue& value, Outbox& outbox);
  void handle(const Message& message, Outbox& outbox);

  // Sends every call its last message now.
  void abort_all(const Failure& reason);
  // The same, for the streams whose reply has gone to `outbox`.
  void abort_streams(const Outbox& outbox, const Failure& reason);

  // The Acp-Connection-Id that carries this session, which `initialize` then gives too.
  void set_acp_id(const std::string& id) { acp_id_ = id; }
  // For a drain: ends the standing event streams, if they are all that is left and are silent.
  void end_idle_streams();

  Dialect dialect() const { return dialect_; }
  bool has_started() const { return state_ != State::fresh; }
  bool is_idle() const { return calls_.size() == 0; }

 private:
  enum class State : std::uint8_t { fresh, initializing, ready };
  using Answer = Result<std::string, RpcError>;

  Carrier carrier() const;
  Answer answer(const Message& message);
  Answer initialize(const Message& message);
  Answer cancel_stream(const Message& message);
  Answer cancel_call(const Message& message);
  Answer add_credit(const Message& message);
  Answer add_upload(const Message& message);
  Answer describe_route(const Message& message);
  std::optional<RpcError> require_ready(std::string_view family) const;

  std::optional<RpcError> start_call(const Message& message, Outbox& outbox);
  std::optional<Failure> admit(const Request& request);
  void note_refusal(const RpcError& error);

  Services& services_;
  Account& account_;
  Mode mode_;
  Dialect dialect_;
  State state_;
  std::string id_;
  std::string acp_id_;
  std::size_t batch_bytes_ = 0;
  CallTable calls_;
};

// The message that opens a session.
bool is_initialize(const Message& message);

}  // namespace exec_server
