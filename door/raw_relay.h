#pragma once

#include "door/door.h"

namespace exec_server::client {

// Carries bytes both ways, with back-pressure and half-close, for an upgrade or a tunnel that the
// origin has accepted.
class RawRelay final : public Door::Visit, Wire::Observer, CallObserver {
 public:
  // Takes over the call. `name` is for the log.
  RawRelay(Door& door, Door::Arrival arrival, CallId call, std::string name, bool is_websocket);
  ~RawRelay() override;

 private:
  enum class State { relaying, ending, cut_off };

  void on_read(std::size_t count) override;
  void on_read_ended() override;
  void on_sent() override;
  void on_closed(const std::string& reason) override;

  void on_reply(Reply /*reply*/) override {}
  void on_data(Buffer bytes) override;
  void on_writable() override { wire_->read(); }
  void on_eof() override;
  void on_end(std::optional<Error> error) override;

  Door& door_;
  std::unique_ptr<Wire> wire_;
  std::function<void()> on_closed_;
  CallId call_;
  std::string name_;
  bool is_websocket_;
  bool has_tool_ended_ = false;
  State state_ = State::relaying;
  bool has_origin_ended_ = false;
  std::size_t unconsumed_ = 0;  // written to the tool, but not yet sent
};

}  // namespace exec_server::client
