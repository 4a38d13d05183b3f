#pragma once

#include "exec_server/auth/authenticator.h"
#include "exec_server/listen_address.h"
#include "exec_server/session/limits.h"
#include "http_runner/audit/audit_log.h"
#include "http_runner/policy/policy.h"
#include "http_runner/recording/options.h"
#include "support/log.h"

namespace exec_server {

// How the server is to run.
struct ServerOptions {
  std::vector<std::string> listen;
  std::string tls_certificate;
  std::string tls_key;
  std::optional<mode_t> socket_mode;
  bool exits_on_stdin_close = false;

  AuthOptions auth;
  bool allows_unauthenticated = false;
  std::vector<std::string> allowed_origins;

  policy::PolicyOptions policy;
  std::string operator_socket;
  AuditOptions audit;
  std::vector<std::string> ca_files;
  bool asks_for_http2 = false;
  bool asks_for_http1 = false;
  recording::RecordingOptions recording;

  Limits limits;
  Duration drain_timeout = std::chrono::seconds(10);
  std::size_t threads = 1;
  bool adopts_sessions = false;
  LogLevel log_level = LogLevel::info;
  LogFormat log_format = LogFormat::text;
};

// The addresses to listen on, checked against the other options. Throws ConfigError.
std::vector<ListenAddress> listen_addresses(const ServerOptions& options);

}  // namespace exec_server
