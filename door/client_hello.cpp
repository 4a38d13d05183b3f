#include "door/client_hello.h"

#include <openssl/ssl.h>

#include <memory>

#include "net/tls_layer.h"

namespace exec_server::client {
namespace {

// OpenSSL reads the hello, however it is cut into records, and is stopped here.
int note_server_name(SSL* ssl, int* /*alert*/, void* /*argument*/) {
  // The list's length, the name's type and the name's length.
  constexpr std::size_t kPrefixSize = 5;
  const unsigned char* extension = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &extension, &size) == 1 &&
      size > kPrefixSize) {
    static_cast<std::string*>(SSL_get_app_data(ssl))
        ->assign(extension + kPrefixSize, extension + size);
  }
  return SSL_CLIENT_HELLO_ERROR;
}

SSL_CTX* peeking_context() {
  static const std::shared_ptr<SSL_CTX> context = [] {
    std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    if (!made) throw std::bad_alloc();
    SSL_CTX_set_client_hello_cb(made.get(), note_server_name, nullptr);
    return made;
  }();
  return context.get();
}

}  // namespace

ClientHello ClientHello::read(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (!begins(bytes)) return {.form = Form::other};
  SSL* ssl = SSL_new(peeking_context());
  if (ssl == nullptr) throw std::bad_alloc();
  TlsLayer layer(ssl);
  ClientHello hello;
  SSL_set_app_data(ssl, &hello.server_name);
  SSL_set_accept_state(ssl);
  Buffer plain;
  layer.decrypt(bytes, plain);
  if (layer.state() != TlsLayer::State::open) hello.form = Form::tls;
  return hello;
}

}  // namespace exec_server::client
