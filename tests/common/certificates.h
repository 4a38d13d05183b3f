#pragma once

#include <memory>
#include <string>

#include "tests/common/temp_dir.h"

namespace exec_server::test {

// PEM files, which last as long as the authority that issued them.
struct Certificate {
  std::string cert_file;
  std::string key_file;
};

// A certificate authority that nothing trusts until it is given ca_file().
class Authority {
 public:
  Authority();
  ~Authority();

  std::string ca_file() const { return files_.path("ca.pem"); }

  // A folder with the authority under OpenSSL's hashed name, as SSL_CERT_DIR wants it.
  const std::string& ca_dir() const { return hashed_.path(); }

  // `names` is a subjectAltName. A negative lifetime gives a certificate that has expired.
  Certificate issue(const std::string& names = "DNS:localhost,IP:127.0.0.1,IP:::1",
                    long lifetime_seconds = 3600);

 private:
  struct Signer;
  TempDir files_;
  TempDir hashed_;
  std::unique_ptr<Signer> signer_;
  long issued_ = 0;
};

}  // namespace exec_server::test
