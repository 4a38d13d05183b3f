#pragma once

#include "client/door/door.h"
#include "net/http_connection.h"

namespace exec_server::client {

// One tool's connection to the door. Each of its requests becomes a stream in the session.
class ToolConnection final : HttpConnection::Handler, CallObserver {
 public:
  // `on_closed` must destroy it. With a `refusal`, that answers the first request, which is the
  // last.
  ToolConnection(Door& door, const DoorRoute& route, UniqueFd socket, std::optional<Error> refusal,
                 std::function<void()> on_closed);
  ~ToolConnection();

 private:
  enum class State { idle, waiting, relaying, cut_off };

  void on_head(const IncomingRequest& request) override;
  void on_body(std::size_t size_so_far) override;
  void on_request(IncomingRequest& request) override;
  void on_malformed(const MalformedRequest& refusal) override;
  void on_sent() override;
  void on_closed() override;

  void on_reply(Reply reply) override;
  void on_data(Buffer bytes) override;
  void on_end(std::optional<Error> error) override;

  void hold_upload(std::size_t bytes);
  void fail(const Error& error);
  void respond_with(int status, const Error& error);

  Door& door_;
  const DoorRoute& route_;
  std::optional<Error> refusal_;
  std::function<void()> on_closed_;
  HttpConnection http_;
  State state_ = State::idle;
  const IncomingRequest* request_ = nullptr;
  Url url_;
  CallId call_ = 0;
  std::size_t upload_bytes_ = 0;
  std::size_t unconsumed_ = 0;              // written to the tool, but not yet sent
  std::optional<std::uint64_t> bytes_due_;  // by the response's content-length
};

}  // namespace exec_server::client
