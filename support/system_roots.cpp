#include "support/system_roots.h"

#include <unistd.h>

namespace exec_server {

std::string system_ca_bundle() {
  for (const char* path : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, NixOS
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
           "/etc/pki/tls/certs/ca-bundle.crt",                   // their older releases
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",                                  // OpenSSL's own default
       }) {
    if (::access(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace exec_server
