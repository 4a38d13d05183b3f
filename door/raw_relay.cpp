#include "door/raw_relay.h"

namespace exec_server::client {

RawRelay::RawRelay(Door& door, Door::Arrival arrival, CallId call, std::string name,
                   bool is_websocket)
    : door_(door),
      wire_(std::move(arrival.wire)),
      on_closed_(std::move(arrival.on_closed)),
      call_(call),
      name_(std::move(name)),
      is_websocket_(is_websocket) {
  door_.session_.hand_over(call_, *this);
  wire_->set_observer(*this);
  wire_->allow_half_close(true);
  on_read(0);
}

RawRelay::~RawRelay() {
  door_.session_.cancel(call_);
  if (state_ != State::ending || wire_->unsent() > 0) wire_->abort();
}

void RawRelay::on_read(std::size_t /*count*/) {
  const bool wants_more = door_.session_.upload(call_, wire_->input());
  wire_->consume(wire_->input().size());
  if (wants_more) wire_->read();
}

void RawRelay::on_read_ended() {
  has_tool_ended_ = true;
  door_.session_.end_upload(call_);
}

void RawRelay::on_data(Buffer bytes) {
  unconsumed_ += bytes.size();
  wire_->write(std::move(bytes));
}

void RawRelay::on_sent() {
  const std::size_t unsent = wire_->unsent();
  if (unsent < unconsumed_)
    door_.session_.consumed(call_, std::exchange(unconsumed_, unsent) - unsent);
  // Not sooner, because finish() gives up on a tool that is slow to read.
  if (unsent == 0 && state_ == State::ending) wire_->finish();
  if (unsent == 0 && state_ == State::cut_off) wire_->abort();
}

void RawRelay::on_eof() {
  has_origin_ended_ = true;
  wire_->end_writes();
}

void RawRelay::on_end(std::optional<Error> error) {
  // An origin that has closed refuses later bytes, but what it sent is whole.
  state_ = error && !has_origin_ended_ ? State::cut_off : State::ending;
  // A WebSocket has no half-close, so its tool has gone and has missed nothing.
  if (state_ == State::cut_off && !(has_tool_ended_ && is_websocket_))
    door_.log_.warn("{} was cut off: {}", name_, in_terms_of_flags(*error));
  on_sent();
}

void RawRelay::on_closed(const std::string& /*reason*/) { std::exchange(on_closed_, nullptr)(); }

}  // namespace exec_server::client
