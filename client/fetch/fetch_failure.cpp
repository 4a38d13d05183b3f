#include "client/fetch/fetch_failure.h"

#include "client/session/messages.h"

namespace exec_server::client {
namespace {

FetchStatus status_for(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::timeout:
      return FetchStatus::timeout;
    case ErrorKind::dns:
      return FetchStatus::dns;
    case ErrorKind::connect:
      return FetchStatus::connect;
    case ErrorKind::tls:
      // The protocol has one kind where curl has two codes.
      return error.cause() == "certificate" ? FetchStatus::tls_certificate
                                            : FetchStatus::tls_handshake;
    case ErrorKind::proxy:
      return FetchStatus::proxy;
    case ErrorKind::protocol:
      return FetchStatus::weird_reply;
    case ErrorKind::truncated:
      return FetchStatus::partial_body;
    case ErrorKind::decode:
      return FetchStatus::bad_encoding;
    case ErrorKind::too_many_redirects:
      return FetchStatus::too_many_redirects;
    case ErrorKind::too_large:
      return FetchStatus::too_large;
    case ErrorKind::denied:
      return FetchStatus::denied;
    case ErrorKind::invalid_request:
    case ErrorKind::configuration:
      return FetchStatus::usage;
    case ErrorKind::unavailable:
    case ErrorKind::disconnected:
      return FetchStatus::no_server;
    default:
      return FetchStatus::other;
  }
}

}  // namespace

FetchFailure FetchFailure::from(const Error& error) {
  return {status_for(error), in_terms_of_flags(error)};
}

}  // namespace exec_server::client
