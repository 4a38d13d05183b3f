#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "exec_server/session/accounts.h"
#include "protocol/failure.h"
#include "support/clock.h"

namespace exec_server {

// Anybody can cause refusals, so the default level shows only the 1st, 2nd, 4th and so on.
constexpr bool is_worth_a_warning(std::uint64_t count) { return std::has_single_bit(count); }

// Counts by a label that no client can choose.
class LabelledCounts {
 public:
  std::uint64_t add(const std::string& label) {
    const std::lock_guard lock(mutex_);
    return ++counts_[label];
  }
  std::map<std::string, std::uint64_t> all() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t> counts_;
};

// What the sessions of all loops count.
struct Metrics {
  using Count = std::atomic<std::uint64_t>;

  static constexpr std::array<double, 14> kLatencyBounds = {
      0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60};

  void count_outcome(const std::optional<Failure>& failure);
  void count_mcp_call(const std::string& rule, std::string_view outcome);
  void count_latency(Duration until_head);

  Count succeeded{};
  Count invalid{};
  std::array<Count, kErrorKindNames.size()> failed{};
  LabelledCounts denials;  // by rule, like the next
  LabelledCounts reported_denials;
  LabelledCounts mcp_calls;      // by outcome, a space and the rule
  LabelledCounts http_refusals;  // by status
  std::array<Count, kLatencyBounds.size() + 1> latency_counts{};
  Count latency_microseconds{};
  Count request_bytes{};
  Count response_bytes{};
  Count reload_failures{};
  Count open_requests{};
  Count open_streams{};
  Count paused_transfers{};
};

// In Prometheus's text format.
std::string render_metrics(const Metrics& metrics, const Resources& whole,
                           std::uint64_t lost_audit_lines, bool is_draining);

}  // namespace exec_server
