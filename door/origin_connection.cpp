#include "door/origin_connection.h"

#include "client/session/messages.h"
#include "door/certificate_authority.h"
#include "door/first_bytes.h"
#include "door/raw_relay.h"
#include "door/tool_connection.h"
#include "door/tool_messages.h"
#include "support/json/writer.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxHelloSize = 64 * kKiB;
// When a tunnel fails, a tool that speaks HTTP can still be told why. Others wait no longer.
constexpr auto kWaitToExplain = std::chrono::seconds(1);

}  // namespace

OriginConnection::OriginConnection(Door& door, Door::Arrival arrival,
                                   CertificateAuthority& authority, Url origin, Source source)
    : door_(door),
      arrival_(std::move(arrival)),
      authority_(authority),
      origin_(std::move(origin)),
      source_(source),
      deadline_(door.loop_, [this] { on_silence(); }) {
  arrival_.wire->set_observer(*this);
  arrival_.wire->allow_half_close(true);
  deadline_.start(time_to_first_bytes(origin_.port));
  // Before any byte is read: the answer overlaps the tool's hello, and in some protocols the
  // origin speaks first.
  ask_for_route();
  carry_on();
}

OriginConnection::~OriginConnection() { door_.session_.cancel(call_); }

void OriginConnection::ask_for_route() {
  if (!can_ask_for_tunnel()) return;
  const std::string params = fmt::format(R"({{"url":{}}})", json_string(origin_.to_string()));
  call_ = door_.session_.ask("http/route", params, [this](const JsonValue* result) {
    call_ = 0;
    if (result != nullptr && (*result)["tunnel"].is_true()) return open_tunnel();
    carry_on();
  });
}

void OriginConnection::open_tunnel() {
  deadline_.cancel();
  call_ = door_.session_.start(door_.with_limits({.url = "https://" + name(),
                                                  .method = "CONNECT",
                                                  .follow_redirects = false,
                                                  .decompress = false}),
                               Delivery::tunnelled, *this);
}

void OriginConnection::on_reply(Reply reply) {
  door_.report({"CONNECT", origin_, false, reply.head.status});
  successor_ = std::make_unique<RawRelay>(door_, std::move(arrival_), std::exchange(call_, 0),
                                          "the tunnel to " + name(), false);
}

void OriginConnection::on_end(std::optional<Error> error) {
  call_ = 0;
  if (error) {
    door_.report({"CONNECT", origin_, false, 0, &*error});
    if (error->kind() != ErrorKind::denied || door_.options_.logs_refusals)
      door_.log_.warn("cannot open a tunnel to {}: {}", name(), in_terms_of_flags(*error));
    arrival_.refusal = Door::Refusal{status_for_tool(*error), *error};
  }
  if (is_guessing_) return arrival_.wire->abort();
  deadline_.start(kWaitToExplain);
  carry_on();
}

void OriginConnection::on_read(std::size_t /*count*/) { carry_on(); }

void OriginConnection::on_read_ended() {
  has_input_ended_ = true;
  carry_on();
}

void OriginConnection::carry_on() {
  Wire& wire = *arrival_.wire;
  const std::string_view input = wire.input();
  const auto wait_for_more = [&] {
    if (!has_input_ended_ && input.size() < kMaxHelloSize) return wire.read();
    if (call_ == 0) wire.finish();
  };
  if (input.empty()) return wait_for_more();
  if (call_ != 0 && !is_guessing_) return;

  using Form = FirstBytes::Form;
  const FirstBytes first = FirstBytes::read(input, origin_.port);
  if (first.form == Form::incomplete) return wait_for_more();
  if (is_guessing_ && first.form == Form::other) return;
  if (std::exchange(is_guessing_, false)) door_.session_.cancel(std::exchange(call_, 0));
  if (const auto named = parse_authority(first.server_name);
      source_ == Source::caught && named && named->host != origin_.host) {
    origin_.host = named->host;
    ask_for_route();
    if (call_ != 0) return;
  }
  if (first.form != Form::other) return speak_http(first.form == Form::https);
  can_ask_for_tunnel() ? open_tunnel() : wire.abort();
}

bool OriginConnection::can_ask_for_tunnel() const {
  return !origin_.host.empty() && !arrival_.refusal && door_.session_.server().supports("tunnel");
}

void OriginConnection::speak_http(bool has_tls) {
  deadline_.cancel();
  origin_.is_https = has_tls;
  if (has_tls) {
    ssl_st* session = origin_.host.empty() ? nullptr : authority_.new_session(origin_.host);
    if (session == nullptr) {
      door_.log_.warn("cannot make a certificate for a connection to {}", name());
      return arrival_.wire->abort();
    }
    arrival_.wire->start_tls(session);
  }
  arrival_.wire->allow_half_close(false);
  route_.emplace(origin_, source_ == Source::connect,
                 source_ == Source::caught ? &authority_ : nullptr);
  successor_ = std::make_unique<ToolConnection>(door_, std::move(arrival_), *route_, name());
}

void OriginConnection::on_silence() {
  if (call_ != 0) return deadline_.start(kWaitToExplain);  // the server is slow to name the route
  is_guessing_ = origin_.port != 80 && origin_.port != 443 && can_ask_for_tunnel();
  is_guessing_ ? open_tunnel() : arrival_.wire->abort();
}

void OriginConnection::on_closed(const std::string& /*reason*/) {
  std::exchange(arrival_.on_closed, nullptr)();
}

}  // namespace exec_server::client
