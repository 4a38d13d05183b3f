#pragma once

#include "client/session/server_connection.h"

namespace exec_server::client {

// The body of one request, between its writer and the server's window.
class UploadQueue {
 public:
  // A body up to this size goes in its request's own message, which saves a message and lets the
  // server send it again when a pooled connection turns out to be dead.
  static constexpr std::size_t kSmallBody = 64 * kKiB;

  enum class Plan { gather, send_whole, stream };

  UploadQueue(CallId id, std::string first_bytes, std::optional<std::uint64_t> length);

  void append(std::string_view bytes);
  void end();
  // False while the writer should wait for the server.
  bool wants_more() const;

  // How to send the request to this server, given the bytes so far.
  Result<Plan, Error> plan(const ServerInfo& server);
  std::string take_whole();
  // From now on, bytes leave as deltas while there is credit, and room on the connection.
  void open(ServerConnection& connection);
  void grant(std::uint64_t bytes);
  void flush();
  bool waits_for_room() const { return state_ == State::open && size() > 0 && credit_ > 0; }
  // For a body that is no longer wanted. It never ends, so that it cannot pass for whole.
  void drop();

  std::optional<std::uint64_t> length() const { return length_; }
  std::size_t size() const { return queued_.size() - taken_; }

 private:
  enum class State { fresh, gathering, open, closed };

  std::size_t send_some(std::string_view bytes);

  CallId id_;
  std::optional<std::uint64_t> length_;
  std::string queued_;
  std::size_t taken_ = 0;  // from the front of queued_
  State state_ = State::fresh;
  bool has_ended_ = false;
  ServerConnection* connection_ = nullptr;
  std::uint64_t credit_ = 0;
  std::uint64_t seq_ = 0;
  std::size_t delta_size_ = 0;
};

}  // namespace exec_server::client
