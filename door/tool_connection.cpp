#include "door/tool_connection.h"

#include "door/origin_connection.h"
#include "door/raw_relay.h"
#include "door/tool_messages.h"
#include "net/tls_layer.h"
#include "protocol/failure.h"
#include "support/text.h"

namespace exec_server::client {

ToolConnection::ToolConnection(Door& door, Door::Arrival arrival, const DoorRoute& route,
                               std::string origin_name)
    : door_(door),
      route_(route),
      origin_name_(std::move(origin_name)),
      refusal_(std::move(arrival.refusal)),
      on_closed_(std::move(arrival.on_closed)),
      http_(door.loop_, std::move(arrival.wire), *this) {}

ToolConnection::~ToolConnection() {
  state_ == State::relaying ? door_.lingering_.let_go(call_) : door_.session_.cancel(call_);
  if (state_ == State::relaying || state_ == State::cut_off) http_.abort();
}

void ToolConnection::on_head(const IncomingRequest& request) {
  if (refusal_) {
    http_.close_when_idle();
    return respond_with(refusal_->status, refusal_->error);
  }
  auto url = route_.locate(http_.request());
  if (!url) return fail(url.error());
  url_ = std::move(*url);
  const bool has_body = !http_.has_whole_request();
  if (request.method == "CONNECT" && route_.certificate_authority() != nullptr) {
    if (has_body) return fail({ErrorKind::invalid_request, "a CONNECT cannot have a body", false});
    // Always, since most tools do not show why a CONNECT failed. A refusal follows inside it.
    successor_ = std::make_unique<OriginConnection>(
        door_, pass_on("HTTP/1.1 200 Connection established\r\n"), *route_.certificate_authority(),
        url_, OriginConnection::Source::connect);
    return;
  }
  state_ = State::waiting;
  is_upgrade_ = !has_body && request.asks_for_websocket();
  Request outgoing = door_.with_limits(request_for_origin(url_, request));
  if (door_.options_.lists_requests) listed_ = door_.requests_.add(url_, request);
  kept_body_.reset();
  if (has_body && door_.options_.kept_json_size > 0 &&
      to_lower(header_value(request.headers, "content-type")).starts_with("application/json")) {
    kept_body_.emplace();
  }
  if (has_body) http_.stream_body();
  call_ = door_.session_.start(
      std::move(outgoing), is_upgrade_ ? Delivery::upgraded : Delivery::streamed, *this,
      has_body ? std::optional(StreamedBody{request.content_length}) : std::nullopt);
}

void ToolConnection::on_body(std::size_t /*size_so_far*/) {
  Buffer& body = http_.request().body;
  if (kept_body_ && kept_body_->size() < door_.options_.kept_json_size)
    kept_body_->append(body.view());
  door_.requests_.add_body(listed_, body.view());
  if (!body.empty()) http_.pause_body(!door_.session_.upload(call_, body.view()));
  body.clear();
}

void ToolConnection::on_request(IncomingRequest& request) {
  request.body = Buffer();
  if (!is_upgrade_) door_.session_.end_upload(call_);
}

void ToolConnection::on_malformed(const MalformedRequest& refusal) {
  const bool may_not_be_http =
      !origin_name_.empty() && http_.request().method.empty() && refusal.status == 400;
  if (refusal_) return respond_with(refusal_->status, refusal_->error);
  const Error error(ErrorKind::invalid_request,
                    may_not_be_http ? fmt::format("what a tool sent to {} is not HTTP/1. {}",
                                                  origin_name_, kTunnelHint)
                                    : refusal.message,
                    false);
  if (state_ != State::idle) return fail(error);
  if (may_not_be_http) report_need_of_tunnel();
  if (!door_.options_.logs_refusals) door_.log_.warn("{}", error.what());
  respond_with(refusal.status, error);
}

void ToolConnection::on_reply(Reply reply) {
  const int status = reply.head.status;
  const IncomingRequest& request = http_.request();
  if (status < 200 && !(status == 101 && is_upgrade_)) {
    return fail({ErrorKind::protocol, "the origin tried to switch protocols"});
  }
  const bool is_refusal =
      status == 200 && header_value(reply.head.headers, kErrorKindHeader) == "denied";
  door_.report({request.method, url_, is_upgrade_, status, nullptr, &request.headers,
                is_refusal ? header_value(reply.head.headers, kRefusalHeader) : "",
                kept_body_ ? kept_body_->view() : ""});
  kept_body_.reset();
  if (status == 101) return switch_protocols(std::move(reply));
  Headers headers = headers_for_tool(std::move(reply.head.headers));
  bytes_due_.reset();
  for (auto& header : headers) {
    if (header.name == "content-length" && can_have_body(request.method, status)) {
      bytes_due_ = parse_unsigned(header.value);
    }
    if (header.name == "location") header.value = route_.relocate(request, url_, header.value);
  }
  state_ = State::relaying;
  unconsumed_ = 0;
  http_.begin_response(status, headers, reply.head.status_text);
}

void ToolConnection::switch_protocols(Reply reply) {
  Headers headers = headers_for_tool(std::move(reply.head.headers));
  headers.push_back({"connection", "Upgrade"});
  headers.push_back({"upgrade", "websocket"});
  state_ = State::idle;
  successor_ = std::make_unique<RawRelay>(
      door_, pass_on(format_response_head(101, reply.head.status_text, headers)),
      std::exchange(call_, 0), "the WebSocket to " + url_.without_query(), true);
}

Door::Arrival ToolConnection::pass_on(std::string_view response_head) {
  Door::Arrival arrival{http_.release_wire(), std::move(on_closed_)};
  arrival.wire->write(response_head);
  arrival.wire->write("\r\n");
  return arrival;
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
  if (bytes_due_.value_or(0) > 0)
    return fail({ErrorKind::truncated, "the body is shorter than its content-length"});
  state_ = State::idle;
  door_.trimmer_.notice_activity();
  http_.end_response();
}

void ToolConnection::on_closed() {
  const TlsLayer* tls = http_.tls();
  if (tls != nullptr && tls->state() == TlsLayer::State::failed && !tls->is_established())
    explain_failed_handshake(*tls);
  std::exchange(on_closed_, nullptr)();
}

void ToolConnection::explain_failed_handshake(const TlsLayer& tls) {
  door_.log_.warn(
      "with a tool that asked for {}, {}. It must trust the {}'s CA; if it pins certificates, the "
      "host's allow rule needs `tunnel = true`",
      origin_name_, tls.failure(), door_.options_.name);
}

void ToolConnection::report_need_of_tunnel() {
  if (const auto origin = parse_url("https://" + origin_name_))
    door_.report_need_of_tunnel(*origin);
}

void ToolConnection::fail(const Error& error) {
  door_.session_.cancel(call_);
  if (state_ == State::cut_off) return;
  if (state_ == State::waiting)
    door_.report({http_.request().method, url_, is_upgrade_, 0, &error, &http_.request().headers});
  const bool hangs_up =
      state_ == State::waiting && door_.options_.hangs_up && is_failure_of_network(error);
  if (state_ != State::relaying && !hangs_up) return respond_with(status_for_tool(error), error);
  // The tool sees only a reset, after the bytes that did arrive, so the reason goes to the log.
  door_.log_.warn("{} {} {}: {}", hangs_up ? "the connection for" : "the response from",
                  url_.without_query(), hangs_up ? "failed" : "was cut off",
                  in_terms_of_flags(error));
  state_ = State::cut_off;
  http_.pause_body(false);
  on_sent();
}

void ToolConnection::respond_with(int status, const Error& error) {
  state_ = State::idle;
  // Many tools show the status and drop the text. A 407 is how most begin to authenticate.
  const Headers& asked = http_.request().headers;
  const DoorOptions& options = door_.options_;
  if ((error.kind() == ErrorKind::replay_miss ? options.logs_misses : options.logs_refusals) &&
      (status != 407 || find_header(asked, "proxy-authorization") != nullptr)) {
    door_.log_.warn("answered {}: {}", status,
                    replace_all(trim(in_terms_of_flags(error)), "\n", " "));
  }
  FailureResponse response(status, error, options.offers_json && accepts_json(asked));
  http_.respond(status, response.headers, std::move(response.body), response.phrase);
}

}  // namespace exec_server::client
