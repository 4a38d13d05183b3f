#include "exec_server/tls_identity.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "support/result.h"
#include "support/text.h"

namespace exec_server {
namespace {

[[noreturn]] void cannot_load(std::string_view flag, const std::string& path) {
  const unsigned long error = ERR_peek_error();
  const char* reason = ERR_reason_error_string(error);
  ERR_clear_error();
  const std::string cause = ERR_SYSTEM_ERROR(error)
                                ? describe_errno(ERR_GET_REASON(error))
                                : fmt::format("expected unencrypted PEM ({})",
                                              reason != nullptr ? reason : "unknown cause");
  throw ConfigError(fmt::format("{}: cannot use {}: {}", flag, path, cause));
}

}  // namespace

TlsIdentity load_tls_identity(const std::string& certificate_file, const std::string& key_file) {
  TlsIdentity context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Otherwise OpenSSL asks for an encrypted key's password on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  // In this order, a mismatch is found by the check below, which can name it.
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1) {
    cannot_load("--tls-key", key_file);
  }
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1) {
    cannot_load("--tls-cert", certificate_file);
  }
  if (SSL_CTX_check_private_key(context.get()) != 1) {
    throw ConfigError(
        fmt::format("--tls-key {} does not match --tls-cert {}", key_file, certificate_file));
  }
  return context;
}

}  // namespace exec_server
