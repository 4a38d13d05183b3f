#include "exec_server/session/streamed_call.h"

#include "protocol/event_stream.h"
#include "protocol/http_messages.h"

namespace exec_server {
namespace {

// Codex accepts 1 MiB. Less stays in the processor's cache and holds others up for less long.
constexpr std::size_t kMaxDeltaSize = 256 * kKiB;

// Codex fails a stream that is 256 deltas ahead of it, so deltas smaller than this keep a
// distance. It starts at 1 ms and grows to 16 ms for as long as a burst goes on.
constexpr std::size_t kUnmergedSize = 64 * kKiB;

constexpr std::size_t kBulkPiece = 15 * kKiB;

Duration merge_interval(unsigned merged_in_a_row) {
  return std::chrono::milliseconds(std::min(1 + merged_in_a_row / 8, 16U));
}

}  // namespace

StreamedCall::StreamedCall(Order&& order, Request&& request, const CallContext& context)
    : RpcCall(std::move(order), std::move(request), context),
      credit_(options().window_bytes),
      merge_timer_(order_.services.loop, [this] {
        ++merged_in_a_row_;
        order_.outbox.request_turn(*this, sendable());
      }) {}

std::size_t StreamedCall::sendable() const {
  return std::min<std::uint64_t>(pending().size(), credit_.value_or(UINT64_MAX));
}

void StreamedCall::add_credit(std::uint64_t bytes) {
  if (!credit_) return;
  *credit_ += std::min(bytes, UINT64_MAX - *credit_);
  ask_for_turn();
  update_pause();
}

bool StreamedCall::is_idle_since(TimePoint time) const {
  return is_event_stream_ && has_replied() && !fetch_.has_ended() && pending().empty() &&
         fetch_.report().last_heard <= time;
}

void StreamedCall::take_head(const ResponseHead& head) {
  is_event_stream_ = fetch_.request().method == "GET" && is_event_stream(head.headers);
  reply_ = ReplyWriter(order_.dialect, order_.id, head, fetch_.url(), 0,
                       fetch_.request().keeps_spellings)
               .finish();
  if (!fetch_.try_hold(reply_.size()) &&
      (order_.outbox.is_congested() || reply_.size() > kBulkPiece)) {
    reply_ = Buffer();
    return stop_for_memory();
  }
  fetch_.hold(reply_.size());
  order_.outbox.request_turn(*this, reply_.size());
}

void StreamedCall::take_data(std::string_view bytes) {
  if (pending_start_ >= pending().size()) pending_.drop_front(std::exchange(pending_start_, 0));
  // What can leave in this turn is let through, so that a full account spares healthy streams.
  const std::size_t size = pending().size() + bytes.size();
  const bool must_wait = size > credit_.value_or(size) || order_.outbox.is_congested();
  if (must_wait && !fetch_.try_hold(reply_.size() + size)) return stop_for_memory();
  // Bulk comes in many pieces at once, and growing by steps would copy each twice.
  if (pending_.size() >= kBulkPiece) pending_.reserve(kMaxDeltaSize);
  pending_.append(bytes);
  fetch_.hold(reply_.size() + size);
  ask_for_turn();
  update_pause();
}

void StreamedCall::on_eof() {
  has_eof_to_send_ = true;
  ask_for_turn();
}

void StreamedCall::take_end() {
  // The origin's failure comes after the bytes that did arrive, but ours waits for no credit.
  if (fetch_.is_stopped()) {
    pending_ = Buffer(pending().substr(0, sendable()));
    pending_start_ = 0;
    fetch_.hold(reply_.size() + pending_.size());
  }
  ask_for_turn();
}

void StreamedCall::ask_for_turn() {
  const std::size_t size = sendable();
  if (size == 0 && !((fetch_.has_ended() || has_eof_to_send_) && pending().empty())) return;
  // Raw bytes are a conversation, in which every delay counts.
  const bool is_full = size >= kUnmergedSize || size < pending().size() ||
                       fetch_.request().kind != RequestKind::ordinary;
  if (!fetch_.has_ended() && !is_full && !is_linked()) {
    if (merge_timer_.is_running()) return;
    if (Clock::now() < next_small_delta_) return merge_timer_.start_at(next_small_delta_);
    merged_in_a_row_ = 0;
  }
  order_.outbox.request_turn(*this, size);
}

void StreamedCall::update_pause() {
  const std::size_t size = pending().size();
  // Bytes that only wait to be merged with more are no reason to stop reading.
  const bool is_blocked =
      (is_linked() && order_.outbox.is_congested()) || !fetch_.call().memory.has_room(0);
  set_paused(size >= kMaxDeltaSize || size > sendable() || (size > 0 && is_blocked));
}

void StreamedCall::take_turn() {
  send_head();
  if (!fetch_.call().run([this] { send_delta(); })) return send_last(false);
  if (pending().empty() && std::exchange(has_eof_to_send_, false)) {
    order_.outbox.send(eof_message(order_.dialect, options().request_id, ++seq_));
  }
  if (fetch_.has_ended() && pending().empty()) return send_last(true);
  ask_for_turn();
  update_pause();
}

void StreamedCall::send_head() {
  if (reply_.empty()) return;
  send_reply(std::move(reply_));
  fetch_.hold(pending().size());
}

void StreamedCall::send_delta() {
  const std::string_view bytes = pending().substr(0, std::min(sendable(), kMaxDeltaSize));
  if (bytes.empty()) return;
  order_.outbox.send(delta_message(order_.dialect, options().request_id, seq_ + 1, bytes));
  ++seq_;
  if (credit_) *credit_ -= bytes.size();
  pending_start_ += bytes.size();
  if (pending().empty()) {
    pending_ = Buffer();
    pending_start_ = 0;
  }
  fetch_.hold(pending().size());
  merge_timer_.cancel();
  if (!fetch_.has_ended()) next_small_delta_ = Clock::now() + merge_interval(merged_in_a_row_);
}

void StreamedCall::send_last(bool salvage) {
  if (salvage) send_head();
  while (salvage && sendable() > 0) {
    send_delta();
  }
  if (has_replied()) {
    order_.outbox.send(
        terminal_message(order_.dialect, options().request_id, ++seq_, fetch_.failure()));
  } else {
    send_failure(*fetch_.failure());
  }
  finish();
}

}  // namespace exec_server
