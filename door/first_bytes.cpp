#include "door/first_bytes.h"

#include <openssl/ssl.h>

#include <memory>

#include "net/http_connection.h"
#include "net/tls_layer.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr auto kGreetingPorts =
    std::to_array<std::uint16_t>({21, 22, 23, 25, 110, 143, 587, 3306, 4222, 5900});
// Mail, LDAP, AMQP, Redis, MQTT and Kafka over TLS, whose clients name no protocol.
constexpr auto kOtherTlsPorts =
    std::to_array<std::uint16_t>({465, 636, 993, 995, 5671, 6380, 8883, 9093});

struct Hello {
  std::string server_name;
  std::string protocols;
};

// OpenSSL reads the hello, however it is cut into records, and is stopped here.
int note_extensions(SSL* ssl, int* /*alert*/, void* /*argument*/) {
  const auto extension = [ssl](unsigned type, std::size_t prefix_size) {
    const unsigned char* bytes = nullptr;
    std::size_t size = 0;
    const bool is_there =
        SSL_client_hello_get0_ext(ssl, type, &bytes, &size) == 1 && size > prefix_size;
    return is_there ? std::string(bytes + prefix_size, bytes + size) : "";
  };
  // Both begin with the list's length, and a name has its type and length too.
  *static_cast<Hello*>(SSL_get_app_data(ssl)) = {
      extension(TLSEXT_TYPE_server_name, 5),
      extension(TLSEXT_TYPE_application_layer_protocol_negotiation, 2)};
  return SSL_CLIENT_HELLO_ERROR;
}

SSL_CTX* peeking_context() {
  static const std::shared_ptr<SSL_CTX> context = [] {
    std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    if (!made) throw std::bad_alloc();
    SSL_CTX_set_client_hello_cb(made.get(), note_extensions, nullptr);
    return made;
  }();
  return context.get();
}

// A request that is malformed counts too, since its tool can be told so.
FirstBytes::Form form_of_plain(std::string_view bytes) {
  using Form = FirstBytes::Form;
  bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  if (line.find(" HTTP/1") != std::string_view::npos) return Form::http;
  const std::string_view method = line.substr(0, line.find(' '));
  const bool may_go_on = line.size() == bytes.size() && (line.empty() || is_http_token(method));
  if (!may_go_on) return Form::other;
  return line.substr(method.size()).starts_with(" /") ? Form::http : Form::incomplete;
}

}  // namespace

FirstBytes FirstBytes::read(std::string_view bytes, std::uint16_t port) {
  if (!bytes.starts_with('\x16')) return {form_of_plain(bytes)};
  SSL* ssl = SSL_new(peeking_context());
  if (ssl == nullptr) throw std::bad_alloc();
  TlsLayer layer(ssl);
  Hello hello;
  SSL_set_app_data(ssl, &hello);
  SSL_set_accept_state(ssl);
  Buffer plain;
  layer.decrypt(bytes, plain);
  if (layer.state() == TlsLayer::State::open) return {};
  const bool is_http = hello.protocols.empty()
                           ? std::ranges::count(kOtherTlsPorts, port) == 0
                           : hello.protocols.find("http/1.") != std::string::npos;
  return {is_http ? Form::https : Form::other, std::move(hello.server_name)};
}

std::chrono::milliseconds time_to_first_bytes(std::uint16_t port) {
  // Tools also open connections for HTTP in advance.
  if (port == 80 || port == 443) return HttpConnection::kReadTimeout;
  return std::chrono::milliseconds(std::ranges::count(kGreetingPorts, port) > 0 ? 200 : 3000);
}

}  // namespace exec_server::client
