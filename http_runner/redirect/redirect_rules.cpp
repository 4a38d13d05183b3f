#include "http_runner/redirect/redirect_rules.h"

#include <array>

#include "http_runner/credentials/evidence.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

bool is_redirect_status(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

bool becomes_get(const std::string& method, int status) {
  return status == 303 || ((status == 301 || status == 302) && method == "POST");
}

// Any header can carry a credential, so we list what may cross, not what must stay.
bool may_cross_origins(std::string_view name, bool has_body) {
  constexpr std::array<std::string_view, 11> kAlways = {"accept",
                                                        "user-agent",
                                                        "range",
                                                        "if-match",
                                                        "if-none-match",
                                                        "if-range",
                                                        "if-modified-since",
                                                        "if-unmodified-since",
                                                        "mcp-protocol-version",
                                                        "mcp-method",
                                                        "mcp-name"};
  return is_listed(kAlways, name) || name.starts_with("accept-") || name == "sec-websocket-key" ||
         name == "sec-websocket-version" || (has_body && name.starts_with("content-"));
}

}  // namespace

Result<std::optional<Request>, Failure> next_hop(const Request& request,
                                                 const ResponseHead& response) {
  const std::optional<Request> none;
  if (!is_redirect_status(response.status)) return none;
  const std::string* location = find_header(response.headers, "location");
  if (location == nullptr) return none;
  if (location->size() > kMaxUrlSize) {
    return Failure{ErrorKind::too_large,
                   "the redirect's URL passes the limit of " + format_size(kMaxUrlSize)};
  }
  auto url = parse_url(*location, &request.url);
  if (!url && url.error().other_scheme.empty()) return none;
  if (url) url->written_path.clear();
  if (!url) {
    return Failure{ErrorKind::protocol, "redirect target uses unsupported URL scheme: " +
                                            printable(url.error().other_scheme, 40)};
  }

  Request next = request;
  next.is_redirect = true;
  next.url = std::move(*url);
  next.url.username.clear();
  next.url.password.clear();
  const bool keeps_body = !becomes_get(request.method, response.status);
  if (keeps_body && !request.body.can_be_read_again()) return none;
  // An upgrade's source is not its handshake's body.
  if (!keeps_body && request.kind == RequestKind::ordinary) {
    if (next.method != "HEAD") next.method = "GET";
    next.body = {};
    remove_header(next.headers, "content-type");
    remove_header(next.headers, "content-encoding");
  }
  if (!next.url.same_origin(request.url)) {
    std::erase_if(next.headers, [&](const Header& header) {
      return !may_cross_origins(header.name, keeps_body);
    });
    next.secret_headers.clear();
  }
  return std::optional(std::move(next));
}

std::vector<std::string> dropped_credentials(const Request& request, const Request& next) {
  std::vector<std::string> names;
  for (const Header& header : request.headers) {
    if (read_name(header.name) != NameSays::nothing &&
        find_header(next.headers, header.name) == nullptr)
      names.push_back(header.name);
  }
  return names;
}

}  // namespace exec_server
