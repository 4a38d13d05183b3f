#include "exec_server/transport/http_front.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "exec_server/transport/handover.h"
#include "exec_server/transport/rpc_exchange.h"
#include "exec_server/transport/websocket_connection.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxUnusedBodySize = 4 * kKiB;

}  // namespace

HttpFront::HttpFront(FrontServices& shared, std::unique_ptr<Wire> wire,
                     std::unique_ptr<SocketClaim> claim, bool is_loopback_tcp)
    : shared_(shared),
      is_loopback_tcp_(is_loopback_tcp),
      claim_(std::move(claim)),
      http_(shared.services.loop, std::move(wire), *this),
      responder_(shared.services.loop, http_),
      leave_(shared.services.loop, [this] { shared_.connections.remove(*this); }),
      token_expiry_(shared.services.loop, [this] { leave_.schedule(); }) {}

void HttpFront::on_head(const IncomingRequest& request) {
  forget_request();
  responder_.set_common_headers(shared_.router.cors_headers(request));
  if (shared_.connections.is_draining()) http_.close_when_idle();
  if (const auto refusal = prepare(request)) refuse(*refusal);
}

std::optional<Rejection> HttpFront::prepare(const IncomingRequest& request) {
  auto admission = shared_.router.admit(request, is_loopback_tcp_);
  if (!admission) return admission.error();
  admission_ = std::move(*admission);
  const Entrance entrance = admission_.entrance;
  const bool is_acp = entrance == Entrance::acp_post || entrance == Entrance::acp_get ||
                      entrance == Entrance::acp_delete;
  if (is_acp && shared_.to_acp_loop) return hand_over(request);
  if (admission_.closes_at) token_expiry_.start_at(*admission_.closes_at);
  if (const auto full = shared_.services.accounts.attribute(claim_, admission_.identity)) {
    http_.close_when_idle();
    return Rejection::from(*full);
  }
  const bool needs_new_session = entrance == Entrance::websocket || entrance == Entrance::rpc;
  if (shared_.connections.is_draining() && (needs_new_session || entrance == Entrance::ready)) {
    return Rejection::from(shutting_down());
  }
  if (auto refusal = check_body_size(request.content_length.value_or(0))) return refusal;
  if (!needs_new_session && entrance != Entrance::acp_post) return std::nullopt;
  auto account = open_account(request);
  if (!account) return account.error();
  account_ = std::move(*account);
  body_memory_.emplace(account_->memory());
  return std::nullopt;
}

Result<std::shared_ptr<Account>, Rejection> HttpFront::open_account(
    const IncomingRequest& request) {
  // A POST to /acp counts against its connection, unless it is the one that opens it.
  if (admission_.entrance == Entrance::acp_post && AcpEndpoint::names_connection(request)) {
    const auto connection = shared_.acp.find(request, admission_.identity);
    if (!connection) return connection.error();
    return (*connection)->account();
  }
  auto account = shared_.services.accounts.open(admission_.identity);
  if (!account) return Rejection::from(account.error());
  return std::move(*account);
}

std::optional<Rejection> HttpFront::check_body_size(std::uint64_t size) const {
  const bool is_post =
      admission_.entrance == Entrance::rpc || admission_.entrance == Entrance::acp_post;
  const std::size_t by_flag = shared_.services.limits.max_message_size;
  const std::size_t limit = is_post ? std::min(kMaxPostSize, by_flag) : kMaxUnusedBodySize;
  if (size <= limit) return std::nullopt;
  return Rejection{413,
                   fmt::format("the body passes the limit of {}{}", format_size(limit),
                               limit == by_flag ? " (--max-message-size)" : ""),
                   ErrorKind::too_large};
}

void HttpFront::on_body(std::size_t size_so_far) {
  if (const auto refusal = check_body_size(size_so_far)) return refuse(*refusal);
  if (body_memory_ && !try_hold_inbound(*body_memory_, size_so_far)) {
    refuse(Rejection::from(account_->out_of_memory()));
  }
}

void HttpFront::on_request(IncomingRequest& request) {
  body_memory_.reset();
  const auto refusal = dispatch(request);
  request.body = Buffer();
  if (refusal) refuse(*refusal);
}

std::optional<Rejection> HttpFront::dispatch(IncomingRequest& request) {
  Services& services = shared_.services;
  switch (admission_.entrance) {
    case Entrance::ready:
      responder_.send(200);
      break;
    case Entrance::metrics:
      responder_.send(200, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
                      Buffer(shared_.metrics()));
      break;
    case Entrance::preflight:
      responder_.send(204, admission_.headers);
      break;
    case Entrance::websocket:
      shared_.connections.add(std::make_unique<WebSocketConnection>(
          services, shared_.connections, std::move(account_), std::move(claim_),
          http_.release_wire(), *find_header(request.headers, "sec-websocket-key"),
          request.path() == "/acp" ? random_uuid() : "", admission_.closes_at));
      leave_.schedule();
      break;
    case Entrance::rpc:
      exchange_ = std::make_unique<RpcExchange>(services, account_, responder_, request.body);
      break;
    case Entrance::acp_post:
      return shared_.acp.post(request, account_, responder_);
    case Entrance::acp_delete:
      return shared_.acp.remove(request, admission_.identity, responder_);
    case Entrance::acp_get: {
      auto reader = shared_.acp.get(request, admission_.identity, responder_);
      if (!reader) return reader.error();
      exchange_ = std::move(*reader);
      break;
    }
  }
  return std::nullopt;
}

std::optional<Rejection> HttpFront::hand_over(const IncomingRequest& request) {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair.data()) != 0)
    return Rejection::from(out_of_descriptors());
  UniqueFd ours(pair[0]);
  shared_.to_acp_loop({UniqueFd(pair[1]), std::move(claim_), false, is_loopback_tcp_});
  shared_.connections.add(std::make_unique<Handover>(
      shared_.services, shared_.connections, http_.release_wire(), request, std::move(ours)));
  leave_.schedule();
  return std::nullopt;
}

void HttpFront::on_malformed(const MalformedRequest& refusal) {
  if (!refusal.detail.empty()) shared_.services.log.debug("malformed HTTP: {}", refusal.detail);
  refuse({refusal.status, refusal.message});
}

void HttpFront::refuse(const Rejection& refusal) {
  Services& services = shared_.services;
  const std::uint64_t count = services.metrics.http_refusals.add(std::to_string(refusal.status));
  const bool is_notable =
      refusal.status == 401 || refusal.status == 403 || refusal.kind == ErrorKind::overloaded;
  if (is_notable && is_worth_a_warning(count)) {
    services.log.warn("refused a request with {} ({} so far): {}", refusal.status, count,
                      refusal.message);
  } else {
    services.log.debug("refused a request with {}: {}", refusal.status, refusal.message);
  }
  responder_.refuse(refusal);
}

void HttpFront::on_sent() {
  if (exchange_) exchange_->on_sent();
  if (http_.has_answered()) forget_request();
  shared_.connections.notice_progress();
}

void HttpFront::forget_request() {
  token_expiry_.cancel();
  exchange_.reset();
  body_memory_.reset();
  account_.reset();
}

void HttpFront::shut_down() {
  if (exchange_) exchange_->shut_down();
  if (http_.is_reading_body()) refuse(Rejection::from(shutting_down()));
}

}  // namespace exec_server
