#include "exec_server/session/call_table.h"

namespace exec_server {

void CallTable::add(std::unique_ptr<RpcCall> owned) {
  RpcCall& call = *owned;
  call.number = ++last_number_;
  calls_.emplace(std::pair<std::string_view, std::uint64_t>(call.id(), call.number),
                 std::move(owned));
  if (call.options().has_request_id()) {
    streams_.emplace(call.options().request_id, &call);
  }
  if (concurrency_ == 0) return call.start();
  queue_.emplace(call.number, &call);
  start_queued();
}

void CallTable::start_queued() {
  while (running_ < concurrency_ && !queue_.empty()) {
    ++running_;
    queue_.extract(queue_.begin()).mapped()->start();
  }
}

RpcCall* CallTable::find_stream(std::string_view request_id) const {
  const auto found = streams_.find(request_id);
  return found != streams_.end() ? found->second : nullptr;
}

std::vector<RpcCall*> CallTable::find_unanswered(std::string_view id) const {
  std::vector<RpcCall*> found;
  for (auto at = calls_.lower_bound({id, 0}); at != calls_.end() && at->first.first == id; ++at) {
    if (!at->second->has_replied()) found.push_back(at->second.get());
  }
  return found;
}

std::vector<RpcCall*> CallTable::all() const {
  std::vector<RpcCall*> calls;
  calls.reserve(calls_.size());
  for (const auto& entry : calls_) {
    calls.push_back(entry.second.get());
  }
  std::ranges::sort(calls, std::greater(), &RpcCall::number);
  return calls;
}

void CallTable::on_answered(RpcCall& call) {
  if (concurrency_ == 0 || queue_.erase(call.number) > 0) return;
  --running_;
  start_queued();
}

void CallTable::on_finished(RpcCall& call) {
  if (call.options().has_request_id()) streams_.erase(call.options().request_id);
  calls_.erase(calls_.find({call.id(), call.number}));
  if (calls_.empty()) on_empty_();
}

}  // namespace exec_server
