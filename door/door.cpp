#include "door/door.h"

#include "door/origin_connection.h"
#include "door/tool_connection.h"

namespace exec_server::client {

Door::Door(EventLoop& loop, ClientSession& session, Log& log, DoorOptions options)
    : loop_(loop),
      session_(session),
      log_(log),
      options_(std::move(options)),
      trimmer_(loop, [] {}),
      lingering_(loop, session) {}

template <typename Form, typename... Arguments>
void Door::admit(UniqueFd socket, bool is_last_resort, Arguments&&... arguments) {
  Arrival arrival{std::make_unique<Wire>(loop_, std::move(socket))};
  arrival.wire->prefer_throughput();
  const auto turn_away = [&](const std::string& reason) {
    arrival.refusal = Refusal{503, Error(ErrorKind::overloaded, reason, false)};
  };
  if (is_last_resort) {
    turn_away(fmt::format("the {} is out of file descriptors", options_.name));
  } else if (visits_.size() >= options_.max_connections) {
    turn_away(fmt::format("the {} has reached {} {}", options_.name, options_.limit_name,
                          options_.max_connections));
  }
  const auto place = visits_.emplace(visits_.end());
  arrival.on_closed = [this, place] {
    trimmer_.notice_activity();
    visits_.erase(place);
  };
  *place = std::make_unique<Form>(*this, std::move(arrival), std::forward<Arguments>(arguments)...);
}

void Door::listen(UniqueFd listening, const DoorRoute& route) {
  listeners_.emplace_back(loop_, std::move(listening),
                          [this, &route](UniqueFd socket, bool is_last_resort) {
                            admit<ToolConnection>(std::move(socket), is_last_resort, route);
                          });
}

void Door::listen_caught(UniqueFd listening, CertificateAuthority& authority, Locate locate) {
  listeners_.emplace_back(
      loop_, std::move(listening),
      [this, &authority, locate = std::move(locate)](UniqueFd socket, bool is_last_resort) {
        const CaughtAddress address = locate(local_endpoint(socket.get()));
        admit<OriginConnection>(std::move(socket), is_last_resort, authority,
                                Url{.is_https = true, .port = address.port, .host = address.host},
                                OriginConnection::Source::caught);
      });
}

Request Door::with_limits(Request request) const {
  request.timeout = options_.timeout;
  request.idle_timeout = options_.idle_timeout;
  return request;
}

void Door::report_need_of_tunnel(const Url& origin) {
  report({.method = "CONNECT", .url = origin, .needs_tunnel = true});
}

void Door::report(const DoorEvent& event) {
  trimmer_.notice_activity();
  if (options_.on_event) options_.on_event(event);
}

}  // namespace exec_server::client
