#pragma once

#include <memory>
#include <string>

struct ssl_ctx_st;

namespace exec_server {

// The certificate and key that wss:// listeners present.
using TlsIdentity = std::shared_ptr<ssl_ctx_st>;

// Blocks, and throws ConfigError.
TlsIdentity load_tls_identity(const std::string& certificate_file, const std::string& key_file);

}  // namespace exec_server
