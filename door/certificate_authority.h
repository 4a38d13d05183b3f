#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <string>
#include <string_view>

struct evp_pkey_st;
struct ssl_ctx_st;
struct ssl_st;
struct x509_st;

namespace exec_server::client {

// Signs the certificates with which the door stands in for origins. The constructors throw
// ConfigError.
class CertificateAuthority {
 public:
  static constexpr std::size_t kMaxCachedHosts = 512;

  CertificateAuthority();                               // a new one, in memory only
  explicit CertificateAuthority(std::string_view pem);  // from what secret_pem() gave

  std::string certificate_pem() const;
  std::string secret_pem() const;  // the key and the certificate

  // A TLS session in accept state for `host`, as in Url::host, or null if none can be made.
  ssl_st* new_session(const std::string& host);

 private:
  struct Leaf {
    std::string host;
    std::shared_ptr<ssl_ctx_st> context;
    std::chrono::system_clock::time_point made;
  };

  std::shared_ptr<ssl_ctx_st> make_context(std::string_view host);

  std::shared_ptr<evp_pkey_st> key_;
  std::shared_ptr<x509_st> certificate_;
  std::shared_ptr<evp_pkey_st> leaf_key_;  // one for all hosts
  std::list<Leaf> leaves_;                 // the last used first
};

}  // namespace exec_server::client
