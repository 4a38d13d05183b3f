#pragma once

#include "door/door.h"
#include "net/http_connection.h"

namespace exec_server::client {

// A tool's connection while it speaks HTTP. Each of its requests becomes a call in the session.
class ToolConnection final : public Door::Visit, HttpConnection::Handler, CallObserver {
 public:
  // `origin_name` is for the log, where the tool takes us for that origin.
  ToolConnection(Door& door, Door::Arrival arrival, const DoorRoute& route,
                 std::string origin_name = "");
  ~ToolConnection() override;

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
  void on_writable() override { http_.pause_body(false); }
  void on_end(std::optional<Error> error) override;

  Door::Arrival pass_on(std::string_view response_head);
  void switch_protocols(Reply reply);
  void explain_failed_handshake(const TlsLayer& tls);
  void report_need_of_tunnel();
  void fail(const Error& error);
  void respond_with(int status, const Error& error);

  Door& door_;
  const DoorRoute& route_;
  std::string origin_name_;
  std::optional<Door::Refusal> refusal_;
  std::function<void()> on_closed_;
  HttpConnection http_;
  std::unique_ptr<Door::Visit> successor_;  // after a CONNECT or an upgrade

  // Of the current request.
  State state_ = State::idle;
  Url url_;
  CallId call_ = 0;
  bool is_upgrade_ = false;
  std::optional<Buffer> kept_body_;
  std::weak_ptr<RequestList::Item> listed_;
  std::size_t unconsumed_ = 0;              // written to the tool, but not yet sent
  std::optional<std::uint64_t> bytes_due_;  // by the response's content-length
};

}  // namespace exec_server::client
