#pragma once

#include "exec_server/session/rpc_call.h"

namespace exec_server {

// A call that is answered with the head, then deltas, then one terminal frame.
class StreamedCall final : public RpcCall {
 public:
  StreamedCall(Order&& order, Request&& request, const CallContext& context);

  void add_credit(std::uint64_t bytes) override;
  bool is_idle_since(TimePoint time) const override;

 private:
  void take_head(const ResponseHead& head) override;
  void take_data(std::string_view bytes) override;
  void on_eof() override;
  void take_end() override;
  void take_turn() override;
  void send_last(bool salvage) override;
  bool can_complete() const override { return sendable() == pending().size(); }

  std::string_view pending() const { return pending_.view().substr(pending_start_); }
  std::size_t sendable() const;
  void send_head();
  void send_delta();
  void ask_for_turn();
  void update_pause();

  Buffer reply_;    // until it has been sent
  Buffer pending_;  // body bytes from `pending_start_` on
  std::size_t pending_start_ = 0;
  std::optional<std::uint64_t> credit_;  // empty if there is no window
  std::uint64_t seq_ = 0;
  bool is_event_stream_ = false;  // that answers a GET
  bool has_eof_to_send_ = false;
  TimePoint next_small_delta_;
  unsigned merged_in_a_row_ = 0;
  Timer merge_timer_;
};

}  // namespace exec_server
