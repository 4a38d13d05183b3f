#include "http_runner/curl/diagnosis.h"

#include <fmt/core.h>

#include <cerrno>

#include "support/text.h"

namespace exec_server {
namespace {

bool is_tls_error(CURLcode code) {
  return code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION ||
         code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CIPHER ||
         code == CURLE_SSL_ISSUER_ERROR || code == CURLE_SSL_CLIENTCERT;
}

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

std::string host_and_port(const Url& url) {
  return fmt::format("{}:{}", printable(url.host), url.port);
}

}  // namespace

bool is_lost_connection(CURLcode code) {
  return code == CURLE_OK || code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE ||
         code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR || code == CURLE_HTTP2 ||
         code == CURLE_HTTP2_STREAM || code == CURLE_SEND_FAIL_REWIND;
}

Failure not_sent_again(Resending::Verdict verdict, Setback setback, const Url& url) {
  if (setback == Setback::garbled) return broke_http2(false, url);
  const char* event = setback == Setback::lost || setback == Setback::spoilt
                          ? "closed the connection without an answer"
                          : "refused the request unread";
  const char* reason = "the request may have taken effect";
  if (verdict == Resending::Verdict::body_is_gone) reason = "its upload had begun";
  if (verdict == Resending::Verdict::too_many) reason = "it had been tried too often";
  return {ErrorKind::truncated, fmt::format("{} {}; {}, so it was not sent again",
                                            printable(url.authority()), event, reason)};
}

Failure stream_was_reset(std::string_view reason, bool has_head, const Url& url) {
  return {ErrorKind::truncated,
          fmt::format("{} reset the stream ({}) before the response's {} complete",
                      host_and_port(url), reason, has_head ? "body was" : "headers were")};
}

Failure broke_http2(bool has_head, const Url& url) {
  return {has_head ? ErrorKind::truncated : ErrorKind::protocol,
          fmt::format("{} broke a rule of HTTP/2, in this response or one beside it, which ended "
                      "the connection before the response's {} complete",
                      host_and_port(url), has_head ? "body was" : "headers were")};
}

Failure diagnose(const Symptoms& symptoms, const Url& url, const Proxy* proxy) {
  const CURLcode code = symptoms.code;
  const std::string origin = host_and_port(url);
  const std::string detail =
      printable(symptoms.detail.empty() ? curl_easy_strerror(code) : trim(symptoms.detail));
  const std::string cause = code == CURLE_COULDNT_CONNECT && symptoms.os_error != 0
                                ? describe_errno(symptoms.os_error)
                                : detail;

  const bool is_tunnel_open = symptoms.proxy_status / 100 == 2;
  if (proxy != nullptr && !symptoms.was_sent && !is_tunnel_open &&
      (!is_tls_error(code) || proxy->endpoint.is_https)) {
    return {ErrorKind::proxy, fmt::format("the proxy at {} did not connect us to {}: {}",
                                          host_and_port(proxy->endpoint), origin,
                                          symptoms.proxy_status != 0
                                              ? fmt::format("it answered {}", symptoms.proxy_status)
                                              : cause)};
  }
  if (code == CURLE_COULDNT_CONNECT) {
    return {ErrorKind::connect, fmt::format("could not connect to {}: {}", origin, cause)};
  }
  if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_URL_MALFORMAT) {
    return {ErrorKind::dns, fmt::format("could not resolve host {}", printable(url.host))};
  }
  if (code == CURLE_OPERATION_TIMEDOUT) {
    return {ErrorKind::timeout, fmt::format("timed out connecting to {}", origin)};
  }
  // Under TLS 1.3, a refusal of our handshake arrives only when we start to read.
  if (is_tls_error(code) || (code == CURLE_RECV_ERROR && mentions(detail, "alert"))) {
    return {.kind = ErrorKind::tls,
            .message = fmt::format("TLS with {} failed: {}", origin, detail),
            .cause = code == CURLE_PEER_FAILED_VERIFICATION ? "certificate" : ""};
  }
  // libcurl 7.88 reports a line beyond its limit as a lack of memory; 100 is CURLE_TOO_LARGE.
  if (!symptoms.has_head && symptoms.was_sent &&
      (code == CURLE_OUT_OF_MEMORY || static_cast<int>(code) == 100)) {
    return {ErrorKind::too_large, "a header of the response passes the limit of 100KiB for one"};
  }
  // The only callback that aborts without a reason is the one that could not watch a socket.
  if (code == CURLE_OUT_OF_MEMORY || code == CURLE_ABORTED_BY_CALLBACK) {
    return {ErrorKind::overloaded, "the server is out of memory"};
  }
  if (code == CURLE_RECV_ERROR && (mentions(detail, "chunk") || mentions(detail, "hex"))) {
    return {ErrorKind::protocol, fmt::format("{} sent a malformed chunked body", origin)};
  }
  if (is_lost_connection(code)) {
    return {ErrorKind::truncated,
            fmt::format("{} {} the connection before the response's {} complete", origin,
                        symptoms.os_error == ECONNRESET ? "reset" : "closed",
                        symptoms.has_head ? "body was" : "headers were")};
  }
  if (code == CURLE_UNSUPPORTED_PROTOCOL) {
    return {ErrorKind::protocol, fmt::format("{} did not answer with HTTP/1.0 or later", origin)};
  }
  return {ErrorKind::protocol,
          fmt::format("the response from {} is not valid HTTP: {}", origin, detail)};
}

}  // namespace exec_server
