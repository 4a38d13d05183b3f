#include "client/door/tool_connection.h"

#include "client/door/bridge_rules.h"
#include "support/text.h"

namespace exec_server::client {

ToolConnection::ToolConnection(Door& door, const DoorRoute& route, UniqueFd socket,
                               std::optional<Error> refusal, std::function<void()> on_closed)
    : door_(door),
      route_(route),
      refusal_(std::move(refusal)),
      on_closed_(std::move(on_closed)),
      http_(door.loop_, std::make_unique<Wire>(door.loop_, std::move(socket)), *this) {}

ToolConnection::~ToolConnection() {
  door_.session_.cancel(call_);
  hold_upload(0);
  if (state_ == State::relaying || state_ == State::cut_off) http_.abort();
}

void ToolConnection::on_head(const IncomingRequest& request) {
  if (refusal_) {
    http_.close_when_idle();
    return fail(*refusal_);
  }
  auto url = route_.locate(request);
  if (!url) return fail(url.error());
  url_ = std::move(*url);
  request_ = &request;
  on_body(request.content_length.value_or(0));
}

void ToolConnection::on_body(std::size_t size_so_far) {
  const ServerInfo& server = door_.session_.server();
  if (size_so_far > server.max_body_size()) return fail(upload_too_large(server));
  if (size_so_far <= upload_bytes_) return;
  hold_upload(size_so_far);
  // One upload alone is always let through, for a server whose limit is above ours.
  if (door_.upload_bytes_ > std::max(Door::kMaxUploadBytes, upload_bytes_)) {
    fail({ErrorKind::overloaded,
          "the uploads under way pass the bridge's limit of " + format_size(Door::kMaxUploadBytes),
          false});
  }
}

void ToolConnection::on_request(IncomingRequest& request) {
  Request outgoing = request_for_origin(url_, request);
  request.body = Buffer();
  outgoing.timeout = door_.options_.timeout;
  outgoing.idle_timeout = door_.options_.idle_timeout;
  state_ = State::waiting;
  call_ = door_.session_.start(std::move(outgoing), Delivery::streamed, *this);
}

void ToolConnection::on_malformed(const MalformedRequest& refusal) {
  respond_with(refusal.status, {ErrorKind::invalid_request, refusal.message, false});
}

void ToolConnection::on_reply(Reply reply) {
  hold_upload(0);
  if (reply.head.status < 200) {
    return fail({ErrorKind::protocol, "the origin tried to switch protocols"});
  }
  Headers headers = headers_for_tool(std::move(reply.head.headers));
  bytes_due_.reset();
  for (auto& header : headers) {
    if (header.name == "content-length") bytes_due_ = parse_unsigned(header.value);
    if (header.name == "location") header.value = route_.relocate(*request_, url_, header.value);
  }
  state_ = State::relaying;
  unconsumed_ = 0;
  http_.begin_response(reply.head.status, headers);
}

void ToolConnection::on_data(Buffer bytes) {
  if (bytes_due_) {
    // The surplus would be read as the next response.
    if (bytes.size() > *bytes_due_) {
      return fail({ErrorKind::protocol, "the body is longer than its content-length"});
    }
    *bytes_due_ -= bytes.size();
  }
  unconsumed_ += bytes.size();
  http_.write_body(std::move(bytes));
}

void ToolConnection::on_sent() {
  const std::size_t unsent = http_.unsent();
  if (state_ == State::cut_off && unsent == 0) http_.abort();
  if (unsent >= unconsumed_) return;
  door_.session_.consumed(call_, unconsumed_ - unsent);
  unconsumed_ = unsent;
}

void ToolConnection::on_end(std::optional<Error> error) {
  if (error) return fail(*error);
  state_ = State::idle;
  http_.end_response();
}

void ToolConnection::on_closed() { std::exchange(on_closed_, nullptr)(); }

void ToolConnection::hold_upload(std::size_t bytes) {
  door_.upload_bytes_ += bytes - std::exchange(upload_bytes_, bytes);
}

void ToolConnection::fail(const Error& error) {
  door_.session_.cancel(call_);
  if (state_ != State::relaying) return respond_with(status_for_tool(error), error);
  // The tool sees only a reset, after the bytes that did arrive, so the reason goes to the log.
  door_.log_.warn("the response from {} was cut off: {}", url_.without_query(),
                  in_terms_of_flags(error));
  state_ = State::cut_off;
  on_sent();
}

void ToolConnection::respond_with(int status, const Error& error) {
  hold_upload(0);
  state_ = State::idle;
  const std::string reason = in_terms_of_flags(error);
  // Many tools show the status and drop the text.
  door_.log_.warn("answered {}: {}", status, reason);
  Headers headers{{"content-type", "text/plain; charset=utf-8"},
                  {"x-content-type-options", "nosniff"},
                  {"exec-server-error-kind", error.kind_name()}};
  if (const auto delay = error.retry_after()) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(bounded(*delay));
    headers.push_back({"retry-after", std::to_string(seconds.count())});
  }
  http_.respond(status, headers, Buffer(fmt::format("{}\n", reason)));
}

}  // namespace exec_server::client
