#include "exec_server/session/rpc_call.h"

namespace exec_server {

RpcCall::RpcCall(Order&& order, Request&& request, const CallContext& context)
    : Source(order.outbox),
      order_(std::move(order)),
      fetch_(order_.services.loop, std::move(request), context,
             {options().timeout_ms, options().idle_timeout_ms,
              order_.services.limits.max_request_time, options().connect_timeout_ms},
             *this),
      id_memory_(fetch_.call().memory, order_.id.size()) {
  Metrics& metrics = order_.services.metrics;
  ++metrics.open_requests;
  if (options().is_streamed) ++metrics.open_streams;
  metrics.request_bytes += order_.body.size();
}

RpcCall::~RpcCall() {
  Services& services = order_.services;
  services.on_activity();
  Metrics& metrics = services.metrics;
  --metrics.open_requests;
  if (options().is_streamed) --metrics.open_streams;
  if (is_counted_as_paused_) --metrics.paused_transfers;

  std::optional<Failure> failure =
      fetch_.has_ended() ? fetch_.failure() : Failure{ErrorKind::cancelled, "the client left"};
  if (failure && failure->kind == ErrorKind::cancelled && fetch_.report().has_mcp_replies)
    failure.reset();
  services.note_outcome(fetch_.call().client, failure);
  const bool is_denied = failure && failure->kind == ErrorKind::denied;
  for (const HopReport* hop = &fetch_.report(); hop != nullptr; hop = hop->previous.get()) {
    if (hop->decision == Decision::denied || (is_denied && hop == &fetch_.report())) {
      metrics.denials.add(hop->rule);
    } else if (hop->decision == Decision::would_deny) {
      metrics.reported_denials.add(hop->rule);
    }
    if (!hop->mcp_outcome.empty()) metrics.count_mcp_call(hop->rule, hop->mcp_outcome);
  }
  if (services.log.shows(LogLevel::debug)) {
    services.log.debug("{} {} {}: {}", fetch_.call().client, fetch_.request().method,
                       fetch_.request().url.without_query(), failure ? failure->message : "ok");
  }
}

void RpcCall::abort(const Failure& reason, bool salvage) {
  if (!salvage || !fetch_.has_ended() || !can_complete()) fetch_.stop(reason);
  send_last(salvage);
}

void RpcCall::add_upload(const Result<UploadDelta>& delta) {
  // After an early answer, what was on its way is no mistake.
  if (!order_.upload || fetch_.has_ended()) return;
  if (!delta)
    return fetch_.stop({ErrorKind::protocol, "the upload is broken: " + delta.error().message});
  fetch_.call().run([&] {
    const std::uint64_t before = order_.upload->received();
    if (const auto failure = order_.upload->add(*delta)) return fetch_.stop(*failure);
    order_.services.metrics.request_bytes += order_.upload->received() - before;
  });
}

void RpcCall::set_paused(bool is_paused) {
  fetch_.set_paused(is_paused);
  if (std::exchange(is_counted_as_paused_, fetch_.is_paused()))
    --order_.services.metrics.paused_transfers;
  if (is_counted_as_paused_) ++order_.services.metrics.paused_transfers;
}

void RpcCall::on_head(const ResponseHead& head) {
  order_.services.metrics.count_latency(Clock::now() - fetch_.started());
  take_head(head);
}

void RpcCall::on_data(std::string_view bytes) {
  order_.services.metrics.response_bytes += bytes.size();
  take_data(bytes);
}

void RpcCall::on_end() {
  set_paused(false);
  take_end();
}

void RpcCall::send_reply(Buffer message) {
  order_.outbox.send(std::move(message));
  has_replied_ = true;
  order_.owner.on_answered(*this);
}

void RpcCall::send_failure(const Failure& failure) {
  send_reply(error_message(order_.dialect, order_.id, RpcError::from(failure, fetch_.was_sent())));
}

void RpcCall::finish() { order_.owner.on_finished(*this); }

}  // namespace exec_server
