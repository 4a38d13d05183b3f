#include "door/certificate_authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>

#include "protocol/ip_address.h"
#include "support/random.h"
#include "support/result.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr int kAuthorityDays = 3650;
constexpr int kLeafDays = 30;
constexpr auto kLeafRenewal = std::chrono::days(7);
constexpr std::size_t kMaxCommonName = 64;

using Certificate = std::shared_ptr<X509>;
using PemStream = std::unique_ptr<BIO, decltype(&BIO_free)>;

void must(bool has_worked) {
  if (has_worked) return;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw ConfigError(std::string("cannot make a certificate: ") +
                    (reason != nullptr ? reason : "OpenSSL gives no cause"));
}

std::shared_ptr<EVP_PKEY> make_key() {
  std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  must(key != nullptr);
  return key;
}

void add_to_subject(X509* certificate, const char* field, std::string_view text) {
  must(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                  reinterpret_cast<const unsigned char*>(text.data()),
                                  static_cast<int>(text.size()), -1, 0) == 1);
}

// Valid from yesterday, for tools whose clock is behind.
Certificate begin_certificate(EVP_PKEY* key, std::string_view common_name, int days) {
  Certificate made(X509_new(), X509_free);
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> serial(BN_new(), BN_free);
  must(made && serial && X509_set_version(made.get(), X509_VERSION_3) == 1 &&
       BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
       BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made.get())) != nullptr &&
       X509_time_adj_ex(X509_getm_notBefore(made.get()), -1, 0, nullptr) != nullptr &&
       X509_time_adj_ex(X509_getm_notAfter(made.get()), days, 0, nullptr) != nullptr &&
       X509_set_pubkey(made.get(), key) == 1);
  add_to_subject(made.get(), "O", "exec-server");
  if (common_name.size() <= kMaxCommonName) add_to_subject(made.get(), "CN", common_name);
  return made;
}

// Built as a value, because in OpenSSL's text form a comma in the host would add a second name.
void push_name(GENERAL_NAMES* names, int type, const void* bytes, std::size_t size) {
  std::unique_ptr<GENERAL_NAME, decltype(&GENERAL_NAME_free)> name(GENERAL_NAME_new(),
                                                                   GENERAL_NAME_free);
  must(name != nullptr);
  ASN1_STRING* value = type == GEN_IPADD ? ASN1_OCTET_STRING_new() : ASN1_IA5STRING_new();
  GENERAL_NAME_set0_value(name.get(), type, value);
  must(value != nullptr && ASN1_STRING_set(value, bytes, static_cast<int>(size)) == 1);
  must(sk_GENERAL_NAME_push(names, name.release()) > 0);
}

void add_alternative_names(X509* certificate, std::string_view host) {
  const std::shared_ptr<GENERAL_NAMES> names(GENERAL_NAMES_new(), GENERAL_NAMES_free);
  must(names != nullptr);
  if (const auto address = IpAddress::parse(host)) {
    push_name(names.get(), GEN_IPADD, address->bytes.data(), address->bit_count() / 8);
    // Through a proxy, npm 10 checks an address's certificate against this name instead.
    host = "localhost";
  }
  push_name(names.get(), GEN_DNS, host.data(), host.size());
  must(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, X509V3_ADD_DEFAULT) ==
       1);
}

// Strict verifiers, such as Python's, want the key identifiers and the critical marks.
void sign_certificate(X509* certificate, X509* issuer, EVP_PKEY* issuer_key,
                      std::initializer_list<std::pair<int, const char*>> extensions) {
  must(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, text] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, text), X509_EXTENSION_free);
    must(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  must(X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
}

int choose_http_1(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                  const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view kSpoken = "\x08http/1.1\x08http/1.0";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                           reinterpret_cast<const unsigned char*>(kSpoken.data()),
                                           kSpoken.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

std::string text_of(const PemStream& stream) {
  char* text = nullptr;
  const long size = BIO_get_mem_data(stream.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

CertificateAuthority::CertificateAuthority()
    : key_(make_key()),
      // Verifiers look an issuer up by name, so each of a user's authorities needs its own.
      certificate_(begin_certificate(key_.get(), "exec-server local CA " + to_hex(random_bytes(4)),
                                     kAuthorityDays)) {
  sign_certificate(certificate_.get(), certificate_.get(), key_.get(),
                   {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                    {NID_key_usage, "critical,keyCertSign,cRLSign"},
                    {NID_subject_key_identifier, "hash"},
                    {NID_authority_key_identifier, "keyid:always"}});
}

CertificateAuthority::CertificateAuthority(std::string_view pem) {
  const auto open = [pem] {
    return PemStream(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  };
  const auto no_password = [](char*, int, int, void*) { return 0; };
  key_.reset(PEM_read_bio_PrivateKey(open().get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  certificate_.reset(PEM_read_bio_X509(open().get(), nullptr, no_password, nullptr), X509_free);
  const bool is_whole = key_ && certificate_ && X509_check_ca(certificate_.get()) == 1 &&
                        X509_check_private_key(certificate_.get(), key_.get()) == 1;
  ERR_clear_error();
  if (!is_whole)
    throw ConfigError("it does not hold an unencrypted key and its CA certificate, in PEM form");
  if (X509_cmp_current_time(X509_get0_notAfter(certificate_.get())) <= 0) {
    throw ConfigError("its certificate has expired");
  }
}

std::string CertificateAuthority::certificate_pem() const {
  const PemStream out(BIO_new(BIO_s_mem()), BIO_free);
  must(out && PEM_write_bio_X509(out.get(), certificate_.get()) == 1);
  return text_of(out);
}

std::string CertificateAuthority::secret_pem() const {
  const PemStream out(BIO_new(BIO_s_mem()), BIO_free);
  must(out &&
       PEM_write_bio_PrivateKey(out.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1);
  return text_of(out) + certificate_pem();
}

SSL* CertificateAuthority::new_session(const std::string& host) {
  const auto now = std::chrono::system_clock::now();
  auto found = std::ranges::find(leaves_, host, &Leaf::host);
  if (found == leaves_.end()) found = leaves_.insert(found, {.host = host});
  leaves_.splice(leaves_.begin(), leaves_, found);
  if (leaves_.size() > kMaxCachedHosts) leaves_.pop_back();
  Leaf& leaf = leaves_.front();
  try {
    if (now < leaf.made || now - leaf.made > kLeafRenewal) leaf = {host, make_context(host), now};
  } catch (const ConfigError&) {
    return nullptr;
  }
  SSL* ssl = SSL_new(leaf.context.get());
  if (ssl != nullptr) SSL_set_accept_state(ssl);
  return ssl;
}

std::shared_ptr<SSL_CTX> CertificateAuthority::make_context(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  if (!leaf_key_) leaf_key_ = make_key();
  const Certificate leaf = begin_certificate(leaf_key_.get(), host, kLeafDays);
  add_alternative_names(leaf.get(), host);
  sign_certificate(leaf.get(), certificate_.get(), key_.get(),
                   {{NID_basic_constraints, "critical,CA:FALSE"},
                    {NID_key_usage, "critical,digitalSignature"},
                    {NID_ext_key_usage, "serverAuth"},
                    {NID_subject_key_identifier, "hash"},
                    {NID_authority_key_identifier, "keyid"}});

  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  must(context &&
       SSL_CTX_use_cert_and_key(context.get(), leaf.get(), leaf_key_.get(), nullptr, 1) == 1);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_alpn_select_cb(context.get(), choose_http_1, nullptr);
  // The rest makes handshakes cheaper. A ticket lets a tool resume, with nothing kept here.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 1);
  SSL_CTX_set_mode(context.get(), SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_ciphersuites(
      context.get(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_options(context.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  return context;
}

}  // namespace exec_server::client
