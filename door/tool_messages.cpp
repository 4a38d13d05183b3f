#include "door/tool_messages.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "client/session/messages.h"
#include "protocol/failure.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// apt and wget take long status lines, but not endless ones.
constexpr std::size_t kMaxPhraseSize = 600;

void remove_hop_by_hop(Headers& headers) {
  for (const std::string& name : header_items(headers, "connection")) {
    remove_header(headers, name);
  }
  for (const char* name : {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
                           "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}) {
    remove_header(headers, name);
  }
}

}  // namespace

Request request_for_origin(const Url& url, const IncomingRequest& incoming) {
  Request request{.url = url.origin() + url.target(),
                  .method = incoming.method,
                  .follow_redirects = false,
                  .decompress = false,
                  .path_as_is = !url.written_path.empty(),
                  .header_names_as_is = true};
  if (!url.username.empty() || !url.password.empty()) {
    request.url.insert(request.url.find("//") + 2, url.username + ":" + url.password + "@");
  }
  Headers headers = incoming.headers;
  remove_hop_by_hop(headers);
  remove_header(headers, "host");
  remove_header(headers, "expect");
  request.headers.reserve(headers.size());
  for (auto& header : headers) {
    request.headers.push_back({header.spelling(), std::move(header.value)});
  }
  return request;
}

Headers headers_for_tool(Headers headers) {
  const auto lengths = header_items(headers, "content-length");
  if (lengths.size() != 1 || !parse_unsigned(lengths[0]) ||
      find_header(headers, "transfer-encoding") != nullptr) {
    remove_header(headers, "content-length");
  }
  remove_hop_by_hop(headers);
  return headers;
}

int status_for_tool(const Error& error) {
  if (error.kind_name() == kUnauthenticated) return 407;
  switch (error.kind()) {
    case ErrorKind::invalid_request:
      return 400;
    case ErrorKind::denied:
      return 403;
    case ErrorKind::replay_miss:
      return 424;  // SDKs would retry a 5xx
    case ErrorKind::timeout:
      return 504;
    case ErrorKind::too_large:
      return error.sent() ? 502 : 413;
    default:
      return 502;
  }
}

bool is_failure_of_network(const Error& error) {
  constexpr std::array kKinds{ErrorKind::dns,   ErrorKind::connect,   ErrorKind::tls,
                              ErrorKind::proxy, ErrorKind::truncated, ErrorKind::timeout};
  return std::ranges::count(kKinds, error.kind()) > 0;
}

FailureResponse::FailureResponse(int status, const Error& error, bool as_json)
    : headers{{"content-type", as_json ? "application/json" : "text/plain; charset=utf-8"},
              {"x-content-type-options", "nosniff"},
              {kErrorKindHeader, error.kind_name()}} {
  const std::string reason = in_terms_of_flags(error);
  const std::string line =
      replace_all(replace_all(trim(reason), "http/request failed: ", ""), "\n", " ");
  phrase =
      fmt::format("{} (exec-server: {})", reason_phrase(status), printable(line, kMaxPhraseSize));
  if (const auto delay = error.retry_after()) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(bounded(*delay));
    headers.push_back({"retry-after", std::to_string(seconds.count())});
  }
  if (status == 407) headers.push_back({"proxy-authenticate", R"(Basic realm="exec-server")"});
  if (as_json) {
    JsonWriter json(body);
    json.object().key("error").text(reason).key("kind").text(error.kind_name());
    if (!error.allow_flag().empty()) json.key("allowFlag").text(error.allow_flag());
    json.end();
  } else {
    body.append(reason);
  }
  body.append('\n');
}

bool accepts_json(const Headers& request_headers) {
  const auto items = header_items(request_headers, "accept");
  return std::any_of(items.begin(), items.end(), [](const std::string& item) {
    const std::string_view type = without_parameters(item);
    return type == "application/json" || type.ends_with("+json");
  });
}

}  // namespace exec_server::client
