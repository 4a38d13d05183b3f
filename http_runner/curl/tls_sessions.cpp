#include "http_runner/curl/tls_sessions.h"

#include <algorithm>

#include "support/boundary.h"

namespace exec_server {

// Belongs to an SSL_CTX, which may outlive its transfer and our roots.
struct TlsSessions::User {
  static int slot() {
    static const int index = SSL_CTX_get_ex_new_index(
        0, nullptr, nullptr, nullptr, [](void*, void* user, CRYPTO_EX_DATA*, int, long, void*) {
          delete static_cast<User*>(user);
        });
    return index;
  }
  static const User& of(const SSL* tls) {
    return *static_cast<User*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(tls), slot()));
  }

  std::shared_ptr<TlsSessions> sessions;
  std::string peer;
};

void TlsSessions::serve(SSL_CTX* context, std::string peer) {
  auto* user = new User{shared_from_this(), std::move(peer)};
  if (SSL_CTX_set_ex_data(context, User::slot(), user) != 1) return delete user;
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, on_new_session);
  // libcurl shows us the connection itself only when its handshake is over.
  SSL_CTX_set_info_callback(context, on_progress);
}

void TlsSessions::forget(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.peer == peer; });
}

void TlsSessions::on_progress(const SSL* tls, int step, int /*result*/) {
  SSL* connection = const_cast<SSL*>(tls);
  if (step == SSL_CB_HANDSHAKE_START && SSL_get_session(tls) == nullptr) {
    contain([&] {
      const User& user = User::of(tls);
      if (const Ticket ticket = user.sessions->take(user.peer))
        SSL_set_session(connection, ticket.get());
    });
  } else if (step == SSL_CB_HANDSHAKE_DONE && SSL_session_reused(tls) == 1 &&
             SSL_version(tls) < TLS1_3_VERSION) {
    on_new_session(connection, SSL_get_session(tls));  // it brings no new one, and stays good
  }
}

int TlsSessions::on_new_session(SSL* tls, SSL_SESSION* session) {
  // A copy, because OpenSSL spoils the session of a connection that is dropped with no goodbye.
  Ticket ticket(SSL_SESSION_dup(session));
  const User& user = User::of(tls);
  if (ticket) contain([&] { user.sessions->keep(user.peer, std::move(ticket)); });
  return 0;
}

TlsSessions::Ticket TlsSessions::take(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, peer, &Entry::peer);
  if (found == entries_.end()) return nullptr;
  Ticket ticket = std::move(found->ticket);
  entries_.erase(found);
  // Each resumption brings a new ticket, so the certificate might never be looked at again.
  const X509* certificate = SSL_SESSION_get0_peer(ticket.get());
  if (certificate == nullptr || X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0)
    return nullptr;
  return ticket;
}

void TlsSessions::keep(std::string peer, Ticket ticket) {
  const std::lock_guard lock(mutex_);
  entries_.push_front({std::move(peer), std::move(ticket)});
  constexpr std::size_t kCapacity = 256;
  if (entries_.size() > kCapacity) entries_.pop_back();
}

}  // namespace exec_server
