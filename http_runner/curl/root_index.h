#pragma once

#include <openssl/x509_vfy.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace exec_server {

// Trusted certificates, parsed only when a handshake asks for their subject. OpenSSL 3.0 takes
// half a millisecond and several KiB for each, and a server ever needs few of the system's roots.
class RootIndex {
 public:
  // The store that results owns the index, since connections can keep it beyond a reload.
  static std::shared_ptr<X509_STORE> into_store(RootIndex index);

  // Returns false if `der` does not have the outline of a certificate.
  bool add(std::string_view der);
  std::size_t fingerprint() const;

 private:
  struct Root {
    std::string der;
    std::unique_ptr<X509, decltype(&X509_free)> parsed{nullptr, X509_free};
  };

  static int find(X509_LOOKUP* lookup, X509_LOOKUP_TYPE type, const X509_NAME* subject,
                  X509_OBJECT* result);

  std::multimap<unsigned long, Root> roots_;  // by the hash of the subject
};

}  // namespace exec_server
