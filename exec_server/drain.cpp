#include "exec_server/drain.h"

#include "exec_server/session/session.h"

namespace exec_server {
namespace {

constexpr auto kLastMessagesTime = std::chrono::seconds(1);
constexpr auto kGoodbyeTime = std::chrono::milliseconds(250);

}  // namespace

Drain::Drain(Services& services, Connections& connections)
    : services_(services),
      connections_(connections),
      look_for_idle_(services.loop, [this] { end_idle_streams(); }),
      half_time_(services.loop, [this] { services_.refuses_requests = true; }),
      deadline_(services.loop, [this] { fail_the_rest(kLastMessagesTime); }),
      give_up_(services.loop, [this] { services_.loop.stop(); }),
      leave_(services.loop, [this] { services_.loop.stop(); }) {}

void Drain::begin(Duration timeout) {
  if (const std::size_t open = services_.metrics.open_requests; open > 0) {
    services_.log.info("draining for up to {}; requests in flight: {}", format_duration(timeout),
                       open);
  }
  connections_.begin_drain();
  // A running MCP call can need another request, such as the answer to a question.
  half_time_.start(timeout / 2);
  deadline_.start(timeout);
  end_idle_streams();
}

// Every MCP client holds one, and it would never end by itself.
void Drain::end_idle_streams() {
  for (Session* session : services_.sessions) {
    session->end_idle_streams();
  }
  look_for_idle_.start(std::chrono::milliseconds(100));
}

void Drain::end_now() {
  connections_.begin_drain();
  fail_the_rest(kGoodbyeTime);
}

void Drain::fail_the_rest(Duration time_to_tell) {
  if (const std::size_t open = services_.metrics.open_requests; open > 0) {
    services_.log.warn("stopping; requests cut off: {}", open);
  }
  services_.refuses_requests = true;
  deadline_.cancel();
  connections_.shut_down();
  give_up_.start(time_to_tell);
}

void Drain::on_quiet() {
  if (connections_.empty()) return services_.loop.stop();
  if (!leave_.is_running()) leave_.start(kGoodbyeTime);
}

}  // namespace exec_server
