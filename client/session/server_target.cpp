#include "client/session/server_target.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/un.h>

#include <filesystem>

#include "protocol/headers.h"
#include "support/file.h"
#include "support/process.h"
#include "support/system_roots.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

[[noreturn]] void refuse_options(const std::string& message) {
  throw Error(ErrorKind::configuration, message, false);
}

void take_address(std::string_view text, ServerTarget& target) {
  const std::size_t end = text.find("://");
  const std::string scheme = end == std::string_view::npos ? "" : to_lower(text.substr(0, end));
  if (scheme != "ws" && scheme != "wss" && scheme != "unix") {
    refuse_options("the server's URL must start with ws://, wss:// or unix://");
  }
  const std::string rest(text.substr(end + 3));
  if (scheme == "unix") {
    if (rest.empty() || rest.size() >= sizeof(sockaddr_un::sun_path)) {
      refuse_options(fmt::format("the path of the server's socket must have 1 to {} bytes",
                                 sizeof(sockaddr_un::sun_path) - 1));
    }
    target.name = "unix://" + printable(rest);
    target.socket_path = rest;
    target.url.host = "localhost";
    return;
  }
  const auto url = parse_url((scheme == "wss" ? "https://" : "http://") + rest);
  if (!url) refuse_options("the server's URL is invalid: " + url.error().message);
  if (!url->username.empty() || !url->password.empty()) {
    refuse_options("the server's URL must not hold a user or password; give a token instead");
  }
  target.name = scheme + "://" + url->authority();
  target.url = *url;
}

std::string find_token(const ClientOptions& options) {
  if (!options.token.empty()) return options.token;
  if (options.token_file.empty()) {
    return std::string(trim(environment_variable("EXEC_SERVER_TOKEN")));
  }
  const auto token = read_token_file(options.token_file);
  if (!token) refuse_options(token.error().message);
  return *token;
}

std::shared_ptr<SSL_CTX> make_tls_context(const std::string& ca_file) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) refuse_options("OpenSSL cannot be set up");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
    // An OpenSSL that is not the system's has no roots at its default paths, or an empty folder.
    if (::access(X509_get_default_cert_file(), R_OK) != 0) {
      SSL_CTX_load_verify_file(context.get(), system_ca_bundle().c_str());
      ERR_clear_error();
    }
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    ERR_clear_error();
    refuse_options(::access(ca_file.c_str(), R_OK) != 0
                       ? fmt::format("cannot read {}: {}", ca_file, describe_errno(errno))
                       : ca_file + " holds no certificate in PEM form");
  }
  return context;
}

}  // namespace

ServerTarget ServerTarget::from(const ClientOptions& options) {
  const std::string url =
      options.url.empty() ? environment_variable("EXEC_SERVER_URL") : options.url;
  if (trim(url).empty()) {
    refuse_options("no server is named, and nothing is fetched without one: set EXEC_SERVER_URL");
  }
  ServerTarget target;
  take_address(trim(url), target);
  target.token = find_token(options);
  if (!is_header_value(target.token)) refuse_options("the token holds a control character");
  if (std::error_code ignored;
      options.token.empty() && !options.token_file.empty() && !is_read_once(options.token_file)) {
    target.token_file = std::filesystem::absolute(options.token_file, ignored);
  }
  if (target.url.is_https) {
    target.tls = make_tls_context(options.ca_file);
  } else if (!options.ca_file.empty()) {
    refuse_options("a CA file is given, but the server's URL does not start with wss://");
  }
  target.connect_timeout = bounded(options.connect_timeout);
  target.max_message_size = options.max_message_size;
  return target;
}

Result<std::string> ServerTarget::current_token() const {
  if (token_file.empty()) return token;
  auto fresh = read_token_file(token_file);
  if (fresh && !is_header_value(*fresh))
    return exec_server::Error{token_file + " holds a control character"};
  return fresh;
}

SSL* ServerTarget::new_tls_session() const {
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl(SSL_new(tls.get()), SSL_free);
  if (!ssl) return nullptr;
  SSL_set_connect_state(ssl.get());
  std::string host =
      url.host_kind == HostKind::ipv6 ? url.host.substr(1, url.host.size() - 2) : url.host;
  if (host.ends_with('.')) host.pop_back();
  const bool is_set =
      url.host_kind == HostKind::domain
          ? SSL_set1_host(ssl.get(), host.c_str()) == 1 &&
                SSL_set_tlsext_host_name(ssl.get(), host.c_str()) == 1
          : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl.get()), host.c_str()) == 1;
  return is_set ? ssl.release() : nullptr;
}

}  // namespace exec_server::client
