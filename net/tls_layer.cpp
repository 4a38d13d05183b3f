#include "net/tls_layer.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace exec_server {

// Lets OpenSSL read and write the layer's own bytes, which saves a memory BIO's two copies.
struct TlsLayer::Bio {
  static TlsLayer& layer_of(BIO* bio) { return *static_cast<TlsLayer*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* target, std::size_t size, std::size_t* count) {
    std::string_view& received = layer_of(bio).received_;
    *count = received.copy(target, size);
    received.remove_prefix(*count);
    BIO_clear_retry_flags(bio);
    if (*count == 0) BIO_set_retry_read(bio);
    return *count > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
    BIO_clear_retry_flags(bio);
    try {
      layer_of(bio).output_.append({bytes, size});
    } catch (const std::bad_alloc&) {
      return 0;
    }
    *count = size;
    return 1;
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const instance = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "exec-server");
      if (made == nullptr) throw std::bad_alloc();
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(
          made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return instance;
  }
};

TlsLayer::TlsLayer(SSL* ssl) : ssl_(ssl) {
  BIO* bio = BIO_new(Bio::method());
  if (bio == nullptr) {
    SSL_free(ssl);
    throw std::bad_alloc();
  }
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl, bio, bio);
  SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
}

TlsLayer::~TlsLayer() { SSL_free(ssl_); }

void TlsLayer::decrypt(std::string_view received, Buffer& plain) {
  received_ = received;
  ERR_clear_error();
  while (state_ == State::open) {
    std::size_t count = 0;
    const int result = SSL_read_ex(ssl_, plain.prepare(SSL3_RT_MAX_PLAIN_LENGTH),
                                   SSL3_RT_MAX_PLAIN_LENGTH, &count);
    plain.commit(count);
    is_established_ = is_established_ || SSL_is_init_finished(ssl_) == 1;
    if (result != 1) judge(result);
    if (result != 1 || received_.empty()) break;
  }
  received_ = {};
}

void TlsLayer::encrypt(std::string_view plain) {
  constexpr std::size_t kRecordOverhead = 96;
  output_.prepare(plain.size() + (plain.size() / SSL3_RT_MAX_PLAIN_LENGTH + 1) * kRecordOverhead);
  std::size_t count = 0;
  const int result = SSL_write_ex(ssl_, plain.data(), plain.size(), &count);
  if (result == 1) return;
  judge(result);
  state_ = State::failed;  // also if it would wait, as for a renegotiation
}

void TlsLayer::close() {
  SSL_shutdown(ssl_);
  ERR_clear_error();
}

void TlsLayer::judge(int result) {
  const int error = SSL_get_error(ssl_, result);
  if (error == SSL_ERROR_WANT_READ) return;
  state_ = error == SSL_ERROR_ZERO_RETURN ? State::closed_by_peer : State::failed;
  const long verdict = SSL_get_verify_result(ssl_);
  const char* cause = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                           : ERR_reason_error_string(ERR_peek_error());
  failure_ = is_established_ ? "TLS failed: " : "the TLS handshake failed: ";
  failure_ += cause != nullptr ? cause : "the cause is unknown";
  ERR_clear_error();
}

}  // namespace exec_server
