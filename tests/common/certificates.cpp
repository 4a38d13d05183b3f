#include "tests/common/certificates.h"

#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <stdexcept>

namespace exec_server::test {
namespace {

struct KeyedCertificate {
  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::unique_ptr<X509, decltype(&X509_free)> x509{X509_new(), X509_free};

  KeyedCertificate(const std::string& common_name, long serial, long lifetime_seconds) {
    X509_set_version(x509.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(x509.get()), serial);
    X509_gmtime_adj(X509_getm_notBefore(x509.get()), -86400);
    X509_gmtime_adj(X509_getm_notAfter(x509.get()), lifetime_seconds);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(x509.get()), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                               0);
    X509_set_pubkey(x509.get(), key.get());
  }

  void extend(int nid, const std::string& value) const {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, nid, value.c_str());
    if (extension == nullptr) throw std::runtime_error("bad certificate extension: " + value);
    X509_add_ext(x509.get(), extension, -1);
    X509_EXTENSION_free(extension);
  }

  void sign_by(const KeyedCertificate& issuer) const {
    X509_set_issuer_name(x509.get(), X509_get_subject_name(issuer.x509.get()));
    X509_sign(x509.get(), issuer.key.get(), EVP_sha256());
  }

  void save_certificate(const std::string& path) const {
    PEM_write_bio_X509(create(path).get(), x509.get());
  }

  void save_key(const std::string& path) const {
    PEM_write_bio_PrivateKey(create(path).get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }

  static std::unique_ptr<BIO, decltype(&BIO_free)> create(const std::string& path) {
    return {BIO_new_file(path.c_str(), "w"), BIO_free};
  }
};

}  // namespace

struct Authority::Signer {
  KeyedCertificate root;
};

Authority::Authority()
    // The folder's name keeps two authorities from sharing a subject.
    : signer_(std::make_unique<Signer>(
          Signer{{files_.path().substr(files_.path().rfind('/') + 1), 1, 86400}})) {
  const KeyedCertificate& root = signer_->root;
  root.extend(NID_basic_constraints, "critical,CA:TRUE");
  root.extend(NID_key_usage, "critical,keyCertSign");
  root.sign_by(root);
  root.save_certificate(ca_file());
  root.save_certificate(
      hashed_.path(fmt::format("{:08x}.0", X509_subject_name_hash(root.x509.get()))));
}

Authority::~Authority() = default;

Certificate Authority::issue(const std::string& names, long lifetime_seconds) {
  ++issued_;
  const KeyedCertificate leaf("test server", issued_ + 1, lifetime_seconds);
  leaf.extend(NID_subject_alt_name, names);
  leaf.sign_by(signer_->root);
  Certificate files{files_.path(fmt::format("cert-{}.pem", issued_)),
                    files_.path(fmt::format("key-{}.pem", issued_))};
  leaf.save_certificate(files.cert_file);
  leaf.save_key(files.key_file);
  return files;
}

}  // namespace exec_server::test
