#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

struct x509_store_st;

namespace exec_server {

class TlsSessions;

// One store serves every connection. libcurl would parse the whole bundle for each.
struct TrustStore {
  std::shared_ptr<x509_store_st> store;
  std::size_t fingerprint = 0;               // the same for the same roots
  std::map<std::string, std::string> piped;  // by path, what cannot be read twice
  std::shared_ptr<TlsSessions> sessions;     // that these roots have vouched for
};

// The system's roots, `ca_files`, and what CODEX_CA_CERTIFICATE, SSL_CERT_FILE and SSL_CERT_DIR
// name. Blocks, and throws ConfigError.
TrustStore load_trust_store(const std::vector<std::string>& ca_files,
                            std::map<std::string, std::string> piped = {});

}  // namespace exec_server
