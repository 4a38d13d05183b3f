#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "exec_server/session/rpc_call.h"

namespace exec_server {

// A session's calls in flight, by JSON-RPC id and by stream id, and the queue that
// --concurrent-requests makes of them.
class CallTable final : public RpcCall::Owner {
 public:
  // `on_empty` must not destroy the table.
  CallTable(std::size_t concurrency, std::function<void()> on_empty)
      : concurrency_(concurrency), on_empty_(std::move(on_empty)) {}

  // Starts the call, or queues it.
  void add(std::unique_ptr<RpcCall> call);

  std::size_t size() const { return calls_.size(); }
  // A call whose request or response is streamed.
  RpcCall* find_stream(std::string_view request_id) const;
  // Ids need not be unique.
  std::vector<RpcCall*> find_unanswered(std::string_view id) const;
  // Newest first: aborting them in this order starts none of the queued ones.
  std::vector<RpcCall*> all() const;

 private:
  void on_answered(RpcCall& call) override;
  void on_finished(RpcCall& call) override;
  void start_queued();

  std::size_t concurrency_;  // zero: no limit
  std::function<void()> on_empty_;
  std::size_t running_ = 0;  // started and not yet answered
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, RpcCall*> queue_;
  std::unordered_map<std::string_view, RpcCall*> streams_;
  std::map<std::pair<std::string_view, std::uint64_t>, std::unique_ptr<RpcCall>> calls_;
};

}  // namespace exec_server
