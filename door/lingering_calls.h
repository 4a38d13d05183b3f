#pragma once

#include "client/session/client_session.h"

namespace exec_server::client {

// SDKs drop a stream as soon as they have what they need, often just before its end. While a
// recording is made, such a call gets a moment to end, or chance would decide whether it is
// recorded as ended or as still open.
class LingeringCalls {
 public:
  LingeringCalls(EventLoop& loop, ClientSession& session);
  ~LingeringCalls();

  void set_recording(bool is_recording) { is_recording_ = is_recording; }

  // For a streamed call whose tool has left. It is cancelled, at once or soon.
  void let_go(CallId id);
  // Whether to wait a little longer before ending the recording, which was first wanted at `since`.
  bool is_worth_waiting(TimePoint since) const;

 private:
  class Call;

  EventLoop& loop_;
  ClientSession& session_;
  bool is_recording_ = false;
  std::map<CallId, std::unique_ptr<Call>> calls_;
};

}  // namespace exec_server::client
