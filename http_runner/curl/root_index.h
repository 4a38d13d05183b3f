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

  struct Outcome {
    int count = 0;
    bool is_damaged = false;  // the next certificate after those is
  };
  Outcome add(std::string_view pem);
  // For the system's bundle, which would take four fifths of start-up: the first handshake reads
  // it.
  void add_later(std::string pem);

  std::size_t fingerprint() const { return fingerprint_; }

 private:
  struct Root {
    std::string der;
    std::unique_ptr<X509, decltype(&X509_free)> parsed{nullptr, X509_free};
  };

  Outcome index(std::string_view pem);
  static int find(X509_LOOKUP* lookup, X509_LOOKUP_TYPE type, const X509_NAME* subject,
                  X509_OBJECT* result);

  std::multimap<unsigned long, Root> roots_;  // by the hash of the subject
  std::string unread_;
  std::size_t fingerprint_ = 0;
};

}  // namespace exec_server
