// Plays tools behind HTTPS_PROXY: each thread is one, and makes GETs one after another.

#include <fmt/core.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <thread>

#include "bench/tool/tunnel.h"
#include "cli/flags/flags.h"
#include "support/units.h"

namespace exec_server::bench {
namespace {

struct ToolSettings {
  std::size_t port = 0;
  std::string authority;
  std::string path;
  std::size_t size = 0;
  std::string pattern_file;
  std::size_t connections = 1;
  bool reconnects = false;
  Duration warm_up{};
  Duration duration = std::chrono::seconds(1);
};

struct Progress {
  std::atomic<std::size_t> warm_tools = 0;
  std::atomic<std::size_t> requests = 0;
  std::atomic<std::size_t> bytes = 0;
};

[[noreturn]] void give_up(const std::exception& error) {
  fmt::print(stderr, "bench_tool: {}\n", error.what());
  std::_Exit(1);
}

// Reads up to the end of the head, and returns what came behind it.
std::string receive_head(ProxyTunnel& tunnel, std::size_t body_size) {
  std::string text;
  std::size_t end = 0;
  while ((end = text.find("\r\n\r\n")) == std::string::npos) {
    text += tunnel.receive();
  }
  const std::string head = to_lower(std::string_view(text).substr(0, end + 2));
  if (!head.starts_with("http/1.1 200") ||
      head.find(fmt::format("\ncontent-length: {}\r", body_size)) == std::string::npos) {
    throw std::runtime_error("wrong status or length: " + printable(text, 600));
  }
  return text.substr(end + 4);
}

void expect_pattern(std::string_view block, std::size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view expected = block.substr(offset % block.size(), bytes.size());
    if (!bytes.starts_with(expected)) {
      throw std::runtime_error(fmt::format("wrong bytes after the first {}", offset));
    }
    offset += expected.size();
    bytes.remove_prefix(expected.size());
  }
}

[[noreturn]] void play_tool(const ToolSettings& settings, SSL_CTX* context, std::string_view block,
                            Progress& progress) {
  const std::string request =
      fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\n\r\n", settings.path, settings.authority);
  std::optional<ProxyTunnel> tunnel;
  for (bool is_first = true;; is_first = false) {
    if (!tunnel || settings.reconnects) {
      tunnel.emplace(context, static_cast<std::uint16_t>(settings.port), settings.authority);
    }
    tunnel->send(request);
    const std::string start = receive_head(*tunnel, settings.size);
    if (is_first) ++progress.warm_tools;
    std::size_t received = 0;
    for (std::string_view piece = start;; piece = tunnel->receive()) {
      expect_pattern(block, received, piece);
      received += piece.size();
      progress.bytes += piece.size();
      if (received >= settings.size) break;
    }
    if (received > settings.size) throw std::runtime_error("the body is too long");
    ++progress.requests;
  }
}

[[noreturn]] void measure_tools(const ToolSettings& settings) {
  const auto block = read_file(settings.pattern_file, kMiB);
  if (!block) throw std::runtime_error(block.error().message);
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
  SSL_CTX_set_read_ahead(context, 1);
  Progress progress;
  for (std::size_t i = 0; i < settings.connections; ++i) {
    std::thread([&] {
      try {
        play_tool(settings, context, *block, progress);
      } catch (const std::exception& error) {
        give_up(error);
      }
    }).detach();
  }
  const auto wait_until = [](const auto& holds) {
    while (!holds())
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
  wait_until([&] { return progress.warm_tools == settings.connections; });
  std::this_thread::sleep_for(settings.warm_up);

  fmt::print("measuring\n");
  std::fflush(stdout);
  const TimePoint start = Clock::now();
  const std::size_t requests = progress.requests;
  const std::size_t bytes = progress.bytes;
  std::this_thread::sleep_for(settings.duration);
  wait_until([&] { return progress.bytes > bytes; });
  fmt::print("{{\"seconds\":{},\"requests\":{},\"bytes\":{}}}\n",
             std::chrono::duration<double>(Clock::now() - start).count(),
             progress.requests - requests, progress.bytes - bytes);
  std::fflush(stdout);
  std::_Exit(0);  // the tools never stop
}

}  // namespace
}  // namespace exec_server::bench

int main(int argc, char** argv) {
  using namespace exec_server;
  bench::ToolSettings settings;
  Flags flags(
      "bench_tool",
      "Makes HTTPS requests through a proxy and checks every answer. Prints a line when the "
      "measurement starts, and the figures as JSON when it ends.");
  flags.count("--port", settings.port, "The proxy's port on 127.0.0.1");
  flags.text("--authority", "HOST:PORT", settings.authority, "The origin");
  flags.text("--path", "PATH", settings.path, "What to fetch");
  flags.size("--size", settings.size, "The size of its body");
  flags.text("--pattern", "FILE", settings.pattern_file, "The bytes that every body repeats");
  flags.count("--connections", settings.connections, "Tools at once");
  flags.toggle("--reconnect", settings.reconnects, "Make a new connection for each request");
  flags.duration("--warm-up", settings.warm_up, "Time before the measurement");
  flags.duration("--duration", settings.duration, "Time to measure");
  if (const auto status = flags.parse({argv + 1, argv + argc})) return *status;
  std::signal(SIGPIPE, SIG_IGN);
  try {
    bench::measure_tools(settings);
  } catch (const std::exception& error) {
    bench::give_up(error);
  }
}
