#include "exec_server/options.h"

#include <fmt/core.h>

#include <charconv>

#include "exec_server/process_resources.h"
#include "support/text.h"

namespace exec_server {
namespace {

Flags::Problem read_socket_mode(const std::string& text, mode_t& mode) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mode, 8);
  if (error == std::errc() && end == text.data() + text.size() && mode <= 0777) return std::nullopt;
  return Error{fmt::format("`{}` is not an octal mode such as 0660", printable(text))};
}

Flags::Problem read_rate(std::string_view text, double& per_second) {
  const std::string_view number = text.ends_with("/s") ? text.substr(0, text.size() - 2) : text;
  const char* last = number.data() + number.size();
  const auto [end, error] = std::from_chars(number.data(), last, per_second);
  if (error == std::errc() && end == last && per_second >= 1e-6 && per_second <= 1e9) {
    return std::nullopt;
  }
  return Error{fmt::format("`{}` is not a rate such as 100/s", printable(text))};
}

Flags::Problem read_threads(const std::string& text, std::size_t& threads) {
  constexpr std::size_t kMaxThreads = 64;
  threads =
      text == "auto" ? std::min(usable_cores(), kMaxThreads) : parse_unsigned(text).value_or(0);
  if (threads >= 1 && threads <= kMaxThreads) return std::nullopt;
  return Error{
      fmt::format("`{}` is not auto or a number from 1 to {}", printable(text), kMaxThreads)};
}

void add_listener_flags(Flags& flags, ServerOptions& options) {
  flags.section("Listening");
  flags.list("--listen", "URL", options.listen,
             "ws://IP:PORT, wss://IP:PORT, unix://PATH or stdio; can repeat "
             "(default: ws://127.0.0.1:0, a free port)");
  flags.text("--tls-cert", "FILE", options.tls_certificate, "PEM certificate chain for wss://");
  flags.text("--tls-key", "FILE", options.tls_key, "PEM private key for wss://");
  flags.custom(
      "--socket-mode", "OCTAL",
      [&](const std::string& text) {
        return read_socket_mode(text, options.socket_mode.emplace());
      },
      "Permissions of a unix:// socket (default: 0600)");
  flags.toggle("--exit-on-stdin-close", options.exits_on_stdin_close,
               "Stop when standard input ends (or set CODEX_EXEC_SERVER_EXIT_ON_STDIN_CLOSE=true)");
}

void add_auth_flags(Flags& flags, ServerOptions& options) {
  flags.section("Who may connect");
  add_flags(flags, options.auth);
  flags.toggle("--allow-unauthenticated", options.allows_unauthenticated,
               "Listen beyond loopback with no authentication");
  flags.list("--allow-origin", "URL", options.allowed_origins,
             "Admit web pages of this origin; can repeat");
}

void add_egress_flags(Flags& flags, ServerOptions& options) {
  flags.section("What they may fetch");
  policy::add_flags(flags, options.policy);
  flags.text("--audit-log", "FILE", options.audit.path, "Append one JSON line per hop");
  flags.toggle("--audit-starts", options.audit.notes_starts,
               "Also append a line when a hop begins");
  flags.toggle("--audit-mcp", options.audit.notes_mcp,
               "Also note the MCP method and tool, for every host");
  flags.list("--ca-file", "FILE", options.ca_files,
             "Also trust these PEM certificates; can repeat");
  flags.toggle("--http2", options.asks_for_http2,
               "Offer HTTP/2 to origins (needs libcurl 8.14 or later)");
  flags.toggle("--http1.1", options.asks_for_http1, "Speak only HTTP/1.1 to origins (the default)");
}

void add_limit_flags(Flags& flags, Limits& limits) {
  flags.section("Limits");
  flags.size("--max-message-size", limits.max_message_size, "One message from a client");
  flags.size("--max-response-size", limits.max_response_size, "One buffered body, decoded");
  flags.size("--max-memory", limits.max_memory, "All that is held for clients; half for one");
  flags.count("--max-requests", limits.max_requests, "Requests in flight per connection");
  flags.count("--max-connections", limits.max_connections, "Client connections");
  flags.count("--concurrent-requests", limits.concurrent_requests,
              "Queue a connection's requests beyond this many (default: no queueing)");
  flags.duration("--max-request-time", limits.max_request_time,
                 "Cap on every fetch (default: none)");
  flags.custom(
      "--rate-limit", "N/s",
      [&](const std::string& text) { return read_rate(text, limits.requests_per_second); },
      "Requests per client identity (default: no limit)");
}

void add_operation_flags(Flags& flags, ServerOptions& options) {
  flags.section("Operation");
  flags.custom(
      "--threads", "N|auto",
      [&](const std::string& text) { return read_threads(text, options.threads); },
      "Event loops that share the connections; auto is one for each core (default: 1)");
  flags.duration("--drain-timeout", options.drain_timeout, "Time for work to end after SIGTERM");
  flags.toggle("--adopt-sessions", options.adopts_sessions,
               "Resume sessions that another replica began");
  flags.choice("--log-level",
               {{"debug", LogLevel::debug},
                {"info", LogLevel::info},
                {"warn", LogLevel::warn},
                {"error", LogLevel::error},
                {"off", LogLevel::off}},
               options.log_level, "What goes to stderr (default: info)");
  flags.choice("--log-format", {{"text", LogFormat::text}, {"json", LogFormat::json}},
               options.log_format, "How it is written (default: text)");
}

void check_listen_address(const ListenAddress& address, const ServerOptions& options) {
  const bool has_auth = options.auth.mode != AuthMode::none;
  if (address.kind == ListenAddress::Kind::stdio) {
    if (has_auth) throw ConfigError("WebSocket auth requires a WebSocket listener, not stdio");
    if (options.listen.size() > 1) throw ConfigError("`--listen stdio` must be the only listener");
  }
  if (address.is_tcp() && !address.endpoint.address.is_loopback() && !has_auth &&
      !options.allows_unauthenticated) {
    throw ConfigError(
        fmt::format("{} is not a loopback address, so it needs authentication (--ws-auth) or "
                    "--allow-unauthenticated",
                    address.to_string()));
  }
}

}  // namespace

void add_flags(Flags& flags, ServerOptions& options) {
  add_listener_flags(flags, options);
  add_auth_flags(flags, options);
  add_egress_flags(flags, options);
  recording::add_flags(flags, options.recording);
  add_limit_flags(flags, options.limits);
  add_operation_flags(flags, options);
}

std::vector<ListenAddress> listen_addresses(const ServerOptions& options) {
  std::vector<ListenAddress> addresses;
  for (const std::string& url : options.listen) {
    addresses.push_back(ListenAddress::parse(url));
    check_listen_address(addresses.back(), options);
  }
  const auto has = [&](ListenAddress::Kind kind) {
    return std::any_of(addresses.begin(), addresses.end(),
                       [&](const ListenAddress& address) { return address.kind == kind; });
  };
  if (options.socket_mode && !has(ListenAddress::Kind::unix_socket)) {
    throw ConfigError("--socket-mode needs a unix:// listener");
  }
  const bool has_tls = has(ListenAddress::Kind::wss);
  if (has_tls && (options.tls_certificate.empty() || options.tls_key.empty())) {
    throw ConfigError("a wss:// listener needs --tls-cert and --tls-key");
  }
  if (!has_tls && (!options.tls_certificate.empty() || !options.tls_key.empty())) {
    throw ConfigError("--tls-cert and --tls-key need a wss:// listener");
  }
  if (addresses.empty()) addresses.push_back(ListenAddress::parse("ws://127.0.0.1:0"));
  return addresses;
}

}  // namespace exec_server
