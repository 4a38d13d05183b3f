#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "bench/load/load.h"
#include "cli/flags/flags.h"
#include "support/units.h"

namespace exec_server::bench {
namespace {

struct Settings {
  std::size_t port = 0;
  std::string pattern_file;
  std::size_t connections = 1;
  Workload measured{.in_flight = 1};
  Workload background{.is_streamed = true};
  Duration stall{};
  Duration warm_up{};
  Duration duration = std::chrono::seconds(1);
  bool is_once = false;
  bool awaits_signal = false;
};

void declare_flags(Flags& flags, Settings& settings) {
  flags.count("--port", settings.port, "The server's port on 127.0.0.1");
  flags.text("--pattern", "FILE", settings.pattern_file, "The bytes that every body repeats");
  flags.count("--connections", settings.connections, "WebSocket connections");
  flags.duration("--stall", settings.stall, "Time without reading, after the first requests");
  flags.duration("--warm-up", settings.warm_up, "Time before the measurement");
  flags.duration("--duration", settings.duration, "Time to measure");
  flags.toggle("--once", settings.is_once,
               "Send the requests in one write, and measure just those");
  flags.toggle("--until-signal", settings.awaits_signal, "Measure until SIGUSR1");

  flags.section("Measured requests");
  flags.text("--url", "URL", settings.measured.url, "What to fetch");
  flags.size("--size", settings.measured.response_size, "The size of its body");
  flags.size("--upload", settings.measured.upload_size, "POST this much");
  flags.text("--upload-text", "TEXT", settings.measured.upload_text, "POST this text");
  flags.count("--headers", settings.measured.header_count, "Request headers to send");
  flags.toggle("--stream", settings.measured.is_streamed, "Stream the responses");
  flags.count("--in-flight", settings.measured.in_flight, "Requests at once on each connection");

  flags.section("Streams beside them, on the first connection");
  flags.text("--beside-url", "URL", settings.background.url, "What to fetch");
  flags.size("--beside-size", settings.background.response_size, "The size of its body");
  flags.count("--beside-count", settings.background.in_flight, "Streams at once");
}

void print_now(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

std::string to_json(Tally tally, std::chrono::duration<double> elapsed) {
  std::sort(tally.latencies.begin(), tally.latencies.end());
  const auto percentile = [&](std::size_t percent) {
    const Duration latency = tally.latencies[(tally.latencies.size() - 1) * percent / 100];
    return std::chrono::duration<double, std::micro>(latency).count();
  };
  return fmt::format(
      R"({{"seconds":{},"requests":{},"bytes":{},"medianUs":{},"p99Us":{},"longestUs":{}}})",
      elapsed.count(), tally.latencies.size(), tally.body_bytes, percentile(50), percentile(99),
      percentile(100));
}

// The signal stays blocked, so that it interrupts no system call.
std::function<bool()> watch_for_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return [] {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGUSR1) == 1;
  };
}

Tally measure(Load& load, const Settings& settings, const std::function<bool()>& is_signalled) {
  if (settings.is_once) {
    load.start(settings.measured);
    return load.run_to_end([] { return true; });
  }
  return settings.awaits_signal ? load.run_to_end(is_signalled) : load.run_for(settings.duration);
}

void run(const Settings& settings) {
  auto block = read_file(settings.pattern_file, kMiB);
  if (!block) throw std::runtime_error(block.error().message);
  const Pattern pattern(std::move(*block));

  Load load(static_cast<std::uint16_t>(settings.port), settings.connections, pattern);
  load.open_background(settings.background);
  if (!settings.is_once) {
    load.start(settings.measured);
    std::this_thread::sleep_for(settings.stall);
    if (settings.warm_up > Duration::zero()) load.warm_up(settings.warm_up);
  }

  const auto is_signalled = watch_for_signal();
  print_now("measuring");
  const TimePoint start = Clock::now();
  Tally tally = measure(load, settings, is_signalled);
  const Duration elapsed = Clock::now() - start;
  print_now(to_json(std::move(tally), elapsed));
  load.finish();
}

}  // namespace
}  // namespace exec_server::bench

int main(int argc, char** argv) {
  using namespace exec_server;
  bench::Settings settings;
  Flags flags("bench_load",
              "Loads a server with http/request calls and checks every answer. Prints a line when "
              "the measurement starts, and the figures as JSON when it ends.");
  bench::declare_flags(flags, settings);
  if (const auto status = flags.parse({argv + 1, argv + argc})) return *status;
  try {
    bench::run(settings);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_load: {}\n", error.what());
    return 1;
  }
}
