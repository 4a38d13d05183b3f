#include "bench/load/load.h"

#include <sys/epoll.h>

#include <array>
#include <span>
#include <stdexcept>

#include "support/text.h"

namespace exec_server::bench {
namespace {

constexpr int kPatienceMs = 30'000;
// More connections at once would overflow the origin's listen queue.
constexpr std::size_t kOpenedAtOnce = 250;

void initialize(WebSocket& socket) {
  std::string request =
      WebSocket::frame(R"({"id":0,"method":"initialize","params":{"clientName":"bench"}})");
  socket.queue(request);
  socket.flush();
  std::string reply;
  while (reply.empty()) {
    socket.receive([&](std::string_view message) { reply = message; });
  }
  if (reply.find("\"sessionId\"") == std::string::npos) {
    throw std::runtime_error("initialize failed: " + printable(reply));
  }
  std::string notification = WebSocket::frame(R"({"method":"initialized","params":{}})");
  socket.queue(notification);
  socket.flush();
}

}  // namespace

Load::Load(std::uint16_t port, std::size_t connection_count, const Pattern& pattern)
    : pattern_(pattern), epoll_(epoll_create1(0)) {
  check_system_call(epoll_.get(), "epoll_create1");
  while (connections_.size() < connection_count) {
    Connection& connection = connections_.emplace_back(port);
    initialize(connection.socket);
    epoll_event interest{.events = EPOLLIN, .data = {.ptr = &connection}};
    check_system_call(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, connection.socket.fd(), &interest),
                      "epoll_ctl");
  }
}

void Load::open_background(const Workload& workload) {
  Connection& connection = connections_.front();
  background_has_data_.resize(workload.in_flight);
  while (connection.background_count < workload.in_flight) {
    Call& call = connection.calls.emplace_back(workload, pattern_, connection.background_count++);
    connection.socket.queue(call.start(Clock::now()));
    const std::size_t count = connection.background_count;
    if (count % kOpenedAtOnce != 0 && count != workload.in_flight) continue;
    flush(connection);
    run_until([&] { return background_flowing_ == count; });
  }
}

void Load::start(const Workload& workload) {
  for (Connection& connection : connections_) {
    for (std::size_t i = 0; i < workload.in_flight; ++i, ++measured_open_) {
      Call& call = connection.calls.emplace_back(workload, pattern_, connection.calls.size());
      connection.socket.queue(call.start(Clock::now()));
    }
    flush(connection);
  }
}

void Load::warm_up(Duration duration) {
  const TimePoint end = Clock::now() + duration;
  run_until([&] { return Clock::now() >= end && measured_warm_ == measured_open_; });
  tally_ = {};
}

Tally Load::run_for(Duration duration) {
  const TimePoint end = Clock::now() + duration;
  run_until([&] { return Clock::now() >= end && !tally_.latencies.empty(); });
  return std::exchange(tally_, {});
}

Tally Load::run_to_end(const std::function<bool()>& is_over) {
  run_until(is_over);
  finish();
  return std::exchange(tally_, {});
}

void Load::finish() {
  is_finishing_ = true;
  run_until([&] { return measured_open_ == 0; });
}

void Load::run_until(const std::function<bool()>& is_done) {
  std::array<epoll_event, 256> events{};
  while (!is_done()) {
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), kPatienceMs);
    check_system_call(count, "epoll_wait");
    if (count == 0) throw std::runtime_error("the server has gone silent");
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
      Connection& connection = *static_cast<Connection*>(event.data.ptr);
      if (event.events != EPOLLOUT) {
        connection.socket.receive(
            [&](std::string_view text) { handle(connection, ServerMessage(text)); });
      }
      flush(connection);
    }
  }
}

void Load::handle(Connection& connection, const ServerMessage& message) {
  const std::size_t index = message.call_id() % Call::kIdStep;
  if (index >= connection.calls.size()) message.reject("no such call was made");
  Call& call = connection.calls[index];
  const std::size_t size = call.accept(message);

  const bool is_measured = index >= connection.background_count;
  if (is_measured) {
    tally_.body_bytes += size;
  } else if (size > 0 && !background_has_data_[index]) {
    background_has_data_[index] = true;
    ++background_flowing_;
  }
  if (call.is_open()) return;

  const TimePoint now = Clock::now();
  if (is_measured) {
    tally_.latencies.push_back(now - call.started());
    if (call.is_first()) ++measured_warm_;
  }
  if (!is_finishing_) {
    connection.socket.queue(call.start(now));
  } else if (is_measured) {
    --measured_open_;
  }
}

void Load::flush(Connection& connection) {
  const bool awaits_room = !connection.socket.flush();
  if (std::exchange(connection.awaits_room, awaits_room) == awaits_room) return;
  epoll_event interest{.events = awaits_room ? EPOLLIN | EPOLLOUT : std::uint32_t{EPOLLIN},
                       .data = {.ptr = &connection}};
  check_system_call(epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, connection.socket.fd(), &interest),
                    "epoll_ctl");
}

}  // namespace exec_server::bench
