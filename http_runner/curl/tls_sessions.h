#pragma once

#include <openssl/ssl.h>

#include <deque>
#include <mutex>
#include <string>

#include "http_runner/curl/handles.h"

namespace exec_server {

// What lets a new connection resume a TLS session that any multi handle, on any loop, has had.
// libcurl's own cache keeps two tickets for a peer, so most of a burst would not resume. It also
// stores them as bytes, and parsing their certificate again costs much of what resuming saves.
class TlsSessions : public std::enable_shared_from_this<TlsSessions> {
 public:
  // The one connection of `context` is to use the sessions with `peer`, and to add its own.
  void serve(SSL_CTX* context, std::string peer);
  void forget(const std::string& peer);

 private:
  using Ticket = std::unique_ptr<SSL_SESSION, Releaser<SSL_SESSION_free>>;
  struct User;
  struct Entry {
    std::string peer;
    Ticket ticket;
  };

  static void on_progress(const SSL* tls, int step, int result);
  static int on_new_session(SSL* tls, SSL_SESSION* session);

  Ticket take(const std::string& peer);
  void keep(std::string peer, Ticket ticket);

  std::mutex mutex_;
  std::deque<Entry> entries_;  // the newest first
};

}  // namespace exec_server
