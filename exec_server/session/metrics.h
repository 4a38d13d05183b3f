#pragma once

#include <array>
#include <bit>
#include <map>
#include <optional>
#include <string>

#include "protocol/failure.h"
#include "support/clock.h"

namespace exec_server {

// Anybody can cause refusals, so the default level shows only the 1st, 2nd, 4th and so on.
constexpr bool is_worth_a_warning(std::uint64_t count) { return std::has_single_bit(count); }

// What the sessions count.
struct Metrics {
  static constexpr std::array<double, 14> kLatencyBounds = {
      0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60};

  void count_outcome(const std::optional<Failure>& failure);
  void count_latency(Duration until_head);

  std::uint64_t succeeded = 0;
  std::uint64_t invalid = 0;
  std::array<std::uint64_t, kErrorKindNames.size()> failed{};
  // By the operator's rule names, so a client cannot add to them.
  std::map<std::string, std::uint64_t> denials;
  std::map<std::string, std::uint64_t> reported_denials;
  std::map<int, std::uint64_t> http_refusals;  // by status
  std::array<std::uint64_t, kLatencyBounds.size() + 1> latency_counts{};
  double latency_sum = 0;
  std::uint64_t request_bytes = 0;
  std::uint64_t response_bytes = 0;
  std::uint64_t reload_failures = 0;
  std::size_t open_requests = 0;
  std::size_t open_streams = 0;
  std::size_t paused_transfers = 0;
};

// What the rest of the server knows when it is asked.
struct ServerState {
  std::size_t open_connections = 0;
  std::size_t open_sessions = 0;
  std::size_t buffered_bytes = 0;
  std::uint64_t lost_audit_lines = 0;
  bool is_draining = false;
};

// In Prometheus's text format.
std::string render_metrics(const Metrics& metrics, const ServerState& state);

}  // namespace exec_server
