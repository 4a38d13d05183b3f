#include "exec_server/session/metrics.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace exec_server {
namespace {

// One metric and its samples.
class Family {
 public:
  Family(std::string& out, std::string_view name, std::string_view type, std::string_view help)
      : out_(out), name_(fmt::format("exec_server_{}", name)) {
    out_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  template <typename T>
  void add(T value, std::string_view suffix = "") {
    out_ += fmt::format("{}{} {}\n", name_, suffix, value);
  }

 private:
  std::string& out_;
  std::string name_;
};

std::string label(std::string_view name, std::string_view value) {
  const std::string escaped = replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\"");
  return fmt::format(R"({{{}="{}"}})", name, replace_all(escaped, "\n", "\\n"));
}

void render_outcomes(std::string& out, const Metrics& metrics) {
  Family requests(out, "requests_total", "counter", "Finished http/request calls, by outcome.");
  requests.add(metrics.succeeded.load(), label("outcome", "ok"));
  requests.add(metrics.invalid.load(), label("outcome", "invalid"));
  for (std::size_t kind = 0; kind < kErrorKindNames.size(); ++kind) {
    requests.add(metrics.failed.at(kind).load(), label("outcome", kErrorKindNames.at(kind)));
  }
}

// `none` stands for no rule, so a rule of that name needs another label.
std::string rule_label(const std::string& rule) {
  const bool would_clash = rule == "none" || rule.starts_with("named:");
  return label("rule", rule.empty() ? "none" : (would_clash ? "named:" : "") + rule);
}

void render_denials(Family family, const std::map<std::string, std::uint64_t>& by_rule) {
  for (const auto& [rule, count] : by_rule) {
    family.add(count, rule_label(rule));
  }
}

void render_mcp_calls(Family family, const std::map<std::string, std::uint64_t>& counts) {
  for (const auto& [key, count] : counts) {
    const std::size_t space = key.find(' ');
    std::string labels = rule_label(key.substr(space + 1));
    labels.insert(labels.size() - 1, fmt::format(R"(,outcome="{}")", key.substr(0, space)));
    family.add(count, labels);
  }
}

void render_latency(std::string& out, const Metrics& metrics) {
  Family latency(out, "request_latency_seconds", "histogram",
                 "Time from the start of a fetch to the headers of its response.");
  std::uint64_t total = 0;
  for (std::size_t bucket = 0; bucket < metrics.latency_counts.size(); ++bucket) {
    total += metrics.latency_counts.at(bucket);
    const std::string bound = bucket < Metrics::kLatencyBounds.size()
                                  ? fmt::format("{:g}", Metrics::kLatencyBounds.at(bucket))
                                  : "+Inf";
    latency.add(total, "_bucket" + label("le", bound));
  }
  latency.add(static_cast<double>(metrics.latency_microseconds) / 1e6, "_sum");
  latency.add(total, "_count");
}

}  // namespace

void Metrics::count_outcome(const std::optional<Failure>& failure) {
  if (!failure) {
    ++succeeded;
  } else if (failure->is_invalid_params) {
    ++invalid;
  } else {
    ++failed.at(static_cast<std::size_t>(failure->kind));
  }
}

void Metrics::count_mcp_call(const std::string& rule, std::string_view outcome) {
  mcp_calls.add(fmt::format("{} {}", outcome, rule));
}

void Metrics::count_latency(Duration until_head) {
  const double seconds = std::chrono::duration<double>(until_head).count();
  const auto* bound = std::lower_bound(kLatencyBounds.begin(), kLatencyBounds.end(), seconds);
  ++latency_counts.at(static_cast<std::size_t>(bound - kLatencyBounds.begin()));
  latency_microseconds += static_cast<std::uint64_t>(seconds * 1e6);
}

std::string render_metrics(const Metrics& metrics, const Resources& whole,
                           std::uint64_t lost_audit_lines, bool is_draining) {
  std::string out;
  const auto counter = [&](std::string_view name, std::string_view help) {
    return Family(out, name, "counter", help);
  };
  const auto gauge = [&](std::string_view name, std::size_t value, std::string_view help) {
    Family(out, name, "gauge", help).add(value);
  };
  render_outcomes(out, metrics);
  render_denials(counter("denials_total", "Calls that the policy refused, by rule."),
                 metrics.denials.all());
  render_denials(counter("reported_denials_total", "Hops that report mode let through, by rule."),
                 metrics.reported_denials.all());
  render_mcp_calls(counter("mcp_calls_total", "MCP calls that have ended, by rule and outcome."),
                   metrics.mcp_calls.all());
  Family refusals = counter("http_refusals_total", "Requests that a listener refused, by status.");
  for (const auto& [status, count] : metrics.http_refusals.all()) {
    refusals.add(count, label("status", status));
  }
  render_latency(out, metrics);
  counter("request_body_bytes_total", "Body bytes accepted from clients.")
      .add(metrics.request_bytes.load());
  counter("response_body_bytes_total", "Body bytes received for clients, after decoding.")
      .add(metrics.response_bytes.load());
  counter("reload_failures_total", "Parts that a reload could not read, and left as they were.")
      .add(metrics.reload_failures.load());
  counter("audit_lines_lost_total", "Audit lines that the disk did not take in time.")
      .add(lost_audit_lines);
  gauge("open_connections", whole.sockets.used(), "Client sockets.");
  gauge("open_sessions", whole.sessions.used(), "Sessions with a connection, on any transport.");
  gauge("open_requests", metrics.open_requests, "Calls in flight, streams included.");
  gauge("open_streams", metrics.open_streams, "Streamed calls in flight.");
  gauge("paused_transfers", metrics.paused_transfers, "Transfers that wait for their client.");
  gauge("buffered_bytes", whole.memory.used(), "Memory held for clients.");
  gauge("draining", is_draining ? 1 : 0, "1 once the server has been told to stop.");
  return out;
}

}  // namespace exec_server
