#pragma once

#include "client/session/client_session.h"
#include "net/http_connection.h"
#include "support/log.h"

namespace exec_server::client {

// What all of a bridge's connections share.
struct BridgeContext {
  // For the bodies of all requests that have no response yet.
  static constexpr std::size_t kMaxUploadBytes = 256 * kMiB;

  EventLoop& loop;
  ClientSession& session;
  Log& log;
  Url base;
  std::optional<std::chrono::milliseconds> timeout;
  std::optional<std::chrono::milliseconds> idle_timeout;
  std::string authority;  // the bridge's own
  std::size_t upload_bytes = 0;
};

// One tool's connection to the bridge. Each of its requests becomes a stream in the session.
class ToolConnection final : HttpConnection::Handler, CallObserver {
 public:
  // `on_closed` must destroy it. With a `refusal`, that answers the first request, which is the
  // last.
  ToolConnection(BridgeContext& context, UniqueFd socket, std::optional<Error> refusal,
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

  BridgeContext& context_;
  std::optional<Error> refusal_;
  std::function<void()> on_closed_;
  HttpConnection http_;
  State state_ = State::idle;
  std::string origin_;  // the bridge's, as this tool spells it
  Url url_;
  CallId call_ = 0;
  std::size_t upload_bytes_ = 0;
  std::size_t unconsumed_ = 0;              // written to the tool, but not yet sent
  std::optional<std::uint64_t> bytes_due_;  // by the response's content-length
};

}  // namespace exec_server::client
