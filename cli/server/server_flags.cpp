#include "cli/server/server_flags.h"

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

Flags::Problem read_preset_names(std::string_view list, std::vector<std::string>& names) {
  if (split_list(list).empty()) return Error{"it needs a name; `exec-server preset` lists them"};
  for (const std::string_view word : split_list(list)) {
    std::string name = to_lower(word);
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return std::nullopt;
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

Flags::Problem read_clock_skew(const std::string& text, std::optional<std::chrono::seconds>& skew) {
  const auto seconds = parse_unsigned(text);
  if (!seconds) return Error{fmt::format("`{}` is not a number of seconds", printable(text))};
  skew = std::chrono::seconds(std::min<std::uint64_t>(*seconds, INT64_MAX));
  return std::nullopt;
}

void add_token_flags(Flags& flags, AuthOptions& options) {
  flags.choice("--ws-auth",
               {{"capability-token", AuthMode::capability_token},
                {"signed-bearer-token", AuthMode::signed_bearer_token}},
               options.mode, "Require a bearer token: a fixed one, or a JWT");
  flags.text("--ws-token-file", "FILE", options.token_file, "The fixed token");
  flags.text("--ws-token-sha256", "HEX", options.token_sha256, "The fixed token's SHA-256 digest");
  flags.text("--ws-shared-secret-file", "FILE", options.shared_secret_file,
             "The key that signs HS256 JWTs, 32 bytes or more");
  flags.text("--ws-jwks-file", "FILE", options.jwks_file,
             "The public keys for RS256, ES256 and EdDSA JWTs, as a JWK set");
  flags.text("--ws-issuer", "TEXT", options.issuer, "The `iss` that a JWT must have");
  flags.text("--ws-audience", "TEXT", options.audience, "The `aud` that a JWT must have");
  flags.custom(
      "--ws-max-clock-skew-seconds", "N",
      [&](const std::string& text) { return read_clock_skew(text, options.max_clock_skew); },
      "Leeway for a JWT's `exp` and `nbf` (default: 30)");
  flags.toggle("--ws-close-on-expiry", options.closes_on_expiry,
               "End a connection when its JWT expires");
}

void add_auth_flags(Flags& flags, ServerOptions& options) {
  flags.section("Who may connect");
  add_token_flags(flags, options.auth);
  flags.toggle("--allow-unauthenticated", options.allows_unauthenticated,
               "Listen beyond loopback with no authentication");
  flags.list("--allow-origin", "URL", options.allowed_origins,
             "Admit web pages of this origin; can repeat");
}

void add_egress_flags(Flags& flags, ServerOptions& options) {
  flags.section("What they may fetch");
  add_policy_flags(flags, options.policy);
  flags.list(
      "--sandbox-writes", "PATH", options.policy.sandbox_writes,
      "A client can write here, so use what lies here only as it was at the start; can repeat");
  flags.text("--operator-socket", "PATH", options.operator_socket,
             "Take answers to questions on this Unix socket, in place of one that `watch` finds");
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

}  // namespace

void add_policy_flags(Flags& flags, policy::PolicyOptions& options) {
  flags.list("--policy", "FILE", options.files, "Rules and secrets, in TOML; can repeat");
  flags.custom(
      "--preset", "NAME",
      [&](const std::string& list) { return read_preset_names(list, options.preset_names); },
      "A built-in policy, such as npm or github; can repeat, or be a list", Flags::Repeat::yes);
  flags.list("--allow", "HOST", options.allowed_hosts,
             "Allow this host pattern, and deny what no rule allows; can repeat");
  flags.toggle("--allow-upgrade", options.allows_upgrade,
               "Allow WebSockets to the hosts that --allow names");
  flags.toggle("--ask", options.asks_about_rest,
               "Ask whoever runs `exec-server watch` about what no rule allows");
  flags.toggle("--report-only", options.is_report_only,
               "Log what the rules would deny, and let it through");
}

void add_server_flags(Flags& flags, ServerOptions& options) {
  add_listener_flags(flags, options);
  add_auth_flags(flags, options);
  add_egress_flags(flags, options);
  recording::add_recording_flags(flags, options.recording);
  add_limit_flags(flags, options.limits);
  add_operation_flags(flags, options);
  flags.section(Flags::kUnlisted);
  flags.text("--label-of-run", "NAME", options.policy.only_client, "");
}

}  // namespace exec_server
