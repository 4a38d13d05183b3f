#include "exec_server/transport/responder.h"

namespace exec_server {
namespace {

constexpr auto kKeepAliveInterval = std::chrono::seconds(15);

}  // namespace

Rejection Rejection::from(const Failure& failure) { return {503, failure.message, failure.kind}; }

Responder::Responder(EventLoop& loop, HttpConnection& http)
    : http_(http), keep_alive_(loop, [this] {
        if (http_.unsent() == 0) http_.write_body(Buffer(": keep-alive\n\n"));
        keep_alive_.start(kKeepAliveInterval);
      }) {}

void Responder::send(int status, Headers headers, Buffer body) {
  headers.insert(headers.end(), common_.begin(), common_.end());
  http_.respond(status, headers, std::move(body));
}

void Responder::send_json(int status, Buffer body, Headers headers) {
  headers.push_back({"content-type", "application/json"});
  send(status, std::move(headers), std::move(body));
}

void Responder::refuse(const Rejection& refusal) {
  const int code = refusal.status == 503 ? rpc_code::kInternalError : rpc_code::kInvalidRequest;
  RpcError error{code, refusal.message};
  if (refusal.kind) error.cause = Failure{*refusal.kind};
  send_json(refusal.status, error_message(Dialect::standard, "null", error), refusal.headers);
}

void Responder::begin_events(Headers headers) {
  headers.insert(headers.end(), common_.begin(), common_.end());
  headers.push_back({"content-type", "text/event-stream"});
  headers.push_back({"cache-control", "no-store"});
  headers.push_back({"x-accel-buffering", "no"});  // or nginx holds events back
  http_.begin_response(200, headers);
  keep_alive_.start(kKeepAliveInterval);
}

// Our JSON has no raw line break, so a message is always one `data` line.
void Responder::send_event(const std::shared_ptr<const Buffer>& message) {
  http_.write_body("data: ", message, "\n\n");
}

void Responder::end_events() {
  keep_alive_.cancel();
  http_.end_response();
}

}  // namespace exec_server
