#include "http_runner/curl/request_options.h"

#include <fmt/core.h>

#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kSmallestUploadBuffer = 16 * kKiB;
constexpr std::size_t kLargestUploadBuffer = 256 * kKiB;
// For a field over 8 KiB nginx ends the connection with no answer, and nghttp2 sends no head over
// 64 KiB at all.
constexpr std::size_t kLargestHttp2Head = 8 * kKiB;
// A body that is not read takes from a window of 64 KiB, which all streams share.
constexpr std::size_t kLargestSharedBody = 16 * kKiB;

// No less than what is sent, with the headers that are added below.
std::size_t head_size(const Request& request) {
  constexpr std::size_t kAdded = kKiB;
  constexpr std::size_t kAroundEachHeader = 16;
  const Url& url = request.url;
  std::size_t size = kAdded + request.method.size() + url.path_as_sent().size() +
                     (url.query ? url.query->size() : 0);
  for (const Header& header : request.headers) {
    size += header.name.size() + header.value.size() + kAroundEachHeader;
  }
  return size;
}

// Origins answer 411 to these without a length, even when there is no body.
bool expects_body(std::string_view method) {
  return equals_ignoring_case(method, "POST") || equals_ignoring_case(method, "PUT") ||
         equals_ignoring_case(method, "PATCH");
}

void list_headers(const Request& request, bool has_body, LineList& lines) {
  // To libcurl, "name;" is an empty header and "name:" removes one of its own.
  for (const Header& header : request.headers) {
    // Given an Expect and a 417, libcurl 7.88 repeats the request in the middle of its own body.
    if (header.name == "expect") continue;
    if (trim(header.value).empty()) {
      lines.add({header.spelling(), ";"});
    } else {
      lines.add({header.spelling(), ": ", header.value});
    }
  }
  const auto lacks = [&](std::string_view name) {
    return find_header(request.headers, name) == nullptr;
  };
  // A range of a compressed body could not be decoded.
  if (request.decompress && lacks("accept-encoding") && lacks("range")) {
    lines.add({"accept-encoding: zstd,gzip"});
  }
  if (has_body && lacks("content-type")) lines.add({"content-type:"});
  if (has_body) lines.add({"expect:"});
}

bool is_forwarded(const Url& url, const Proxy* proxy) {
  return proxy != nullptr && !url.is_https && proxy->url.starts_with("http");
}

// Exactly what the policy judged. libcurl 8 would put escapes in upper case, and so break a signed
// URL.
std::string request_target(const Request& request, const Proxy* proxy) {
  const Url& url = request.url;
  if (request.method == "CONNECT") return fmt::format("{}:{}", url.host, url.port);
  return is_forwarded(url, proxy) ? url.origin() + url.target() : url.target();
}

}  // namespace

void set_request_options(CURL* easy, const Request& request, const Proxy* proxy,
                         LineList& headers) {
  const std::string_view body = request.body.bytes();
  const bool has_body = !request.body.is_empty() || expects_body(request.method);
  curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  // Never null, which would make libcurl read the body from stdin.
  curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  if (!has_body) curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(easy, CURLOPT_NOBODY, request.method == "HEAD" && !has_body ? 1L : 0L);
  if (request.body.source() != nullptr && !request.body.is_empty()) {
    const auto length = request.body.length();
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, static_cast<const char*>(nullptr));
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE,
                     length ? static_cast<curl_off_t>(*length) : curl_off_t{-1});
  }
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST,
                   request.method == "GET" && !has_body ? nullptr : request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, request_target(request, proxy).c_str());
  const std::vector<std::string> options = header_items(request.headers, "connection");
  curl_easy_setopt(easy, CURLOPT_FORBID_REUSE,
                   std::count(options.begin(), options.end(), "close") > 0 ? 1L : 0L);
  if (proxy != nullptr && find_header(request.headers, "proxy-connection") == nullptr) {
    headers.add({"proxy-connection:"});
  }
  // libcurl 7.88 brackets the host if the connection's first request was for an IPv6 address.
  if (is_forwarded(request.url, proxy) && find_header(request.headers, "host") == nullptr)
    headers.add({"Host: ", request.url.authority()});
  curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, static_cast<long>(upload_buffer_size(request)));
  list_headers(request, has_body, headers);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.link());
}

// libcurl 7.88 never sends the part of a head that is left over after two such buffers.
std::size_t upload_buffer_size(const Request& request) {
  const std::size_t for_body = std::clamp<std::uint64_t>(
      request.body.length().value_or(64 * kKiB), kSmallestUploadBuffer, kLargestUploadBuffer);
  return std::max(for_body, head_size(request));
}

bool needs_http1(const Request& request) {
  return request.method == "CONNECT" || find_header(request.headers, "upgrade") != nullptr ||
         head_size(request) > kLargestHttp2Head;
}

bool may_stall_neighbours(const Request& request) {
  return request.body.source() != nullptr || request.body.bytes().size() > kLargestSharedBody;
}

bool is_idempotent(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE" ||
         method == "PUT" || method == "DELETE";
}

}  // namespace exec_server
