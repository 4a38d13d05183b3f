#include "door/bridge_rules.h"

#include "support/text.h"

namespace exec_server::client {
namespace {

// "/" is the base itself, so the base with a final slash needs a spelling of its own. Without one,
// an origin that redirects /mcp to /mcp/ would send a tool round in circles.
constexpr std::string_view kBaseWithSlash = "//";
constexpr int kMaxDecodings = 4;

Error bridge_denial(const std::string& message) { return {ErrorKind::denied, message, false}; }

Error not_a_proxy() {
  return {
      ErrorKind::invalid_request,
      "the bridge is not a proxy: use its URL as the tool's base URL, or run `exec-server proxy`",
      false};
}

std::string_view path_stem(const Url& base) {
  std::string_view path = base.path;
  if (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

bool is_under(const Url& base, const Url& url) {
  return url.same_origin(base) &&
         (url.path == base.path || url.path.starts_with(std::string(path_stem(base)) + "/"));
}

// Origins variously decode a path more than once, split it at backslashes, and cut a segment at
// a semicolon, a space or a NUL.
bool may_climb(std::string path) {
  for (int round = 0; round < kMaxDecodings; ++round) {
    path = percent_decode(path);
  }
  if (percent_decode(path) != path) return true;
  std::replace(path.begin(), path.end(), '\\', '/');
  const auto segments = split_list(path, '/');
  return std::any_of(segments.begin(), segments.end(), [](std::string_view segment) {
    return trim(segment.substr(0, segment.find_first_of(std::string_view(";?#\0", 4)))) == "..";
  });
}

// The part of a query that is not the base's own.
std::optional<std::string> own_query(const Url& base, const Url& url) {
  if (!base.query || !url.query) return url.query;
  if (url.query == base.query) return std::nullopt;
  if (!url.query->starts_with(*base.query + "&")) return url.query;
  return url.query->substr(base.query->size() + 1);
}

}  // namespace

Result<Url, Error> BridgeRoute::locate(IncomingRequest& request) const {
  if (!request.origin.empty()) {
    const auto named = parse_url(request.origin);
    if (!named || named->port != endpoint.port || !is_loopback_host(named->authority())) {
      return not_a_proxy();
    }
  }
  if (auto refusal = check_caller(request.headers)) return std::move(*refusal);
  for (auto& header : request.headers) {
    // It can only be the bridge's own, which stands for the base's.
    if (header.name == "origin") header.value = base.origin();
  }
  return url_for_target(base, request.target);
}

std::string BridgeRoute::relocate(const IncomingRequest& request, const Url& url,
                                  const std::string& location) const {
  const std::string* host = find_header(request.headers, "host");
  return rewrite_location(base, url, location,
                          "http://" + (host != nullptr ? *host : endpoint.to_string()));
}

std::optional<Error> check_caller(const Headers& headers) {
  const std::string* host = find_header(headers, "host");
  if (host != nullptr && !is_loopback_host(*host)) {
    return bridge_denial("the bridge answers only to a loopback Host");
  }
  for (const auto& header : headers) {
    const bool is_foreign_origin =
        header.name == "origin" &&
        (host == nullptr || !equals_ignoring_case(header.value, "http://" + *host));
    // A browser sends no Origin when a page loads an image or follows a link.
    const bool is_foreign_site =
        header.name == "sec-fetch-site" && header.value != "none" && header.value != "same-origin";
    if (is_foreign_origin || is_foreign_site) {
      return bridge_denial("the bridge refuses requests from a web page of another Origin");
    }
  }
  return std::nullopt;
}

Result<Url, Error> url_for_target(const Url& base, std::string_view target) {
  if (!target.starts_with('/')) return not_a_proxy();
  const std::size_t question = target.find('?');
  const std::string path(target.substr(0, question));
  std::string text = base.origin();
  text += path == "/" ? base.path
                      : std::string(path_stem(base)) + (path == kBaseWithSlash ? "/" : path);
  if (base.query) text += "?" + *base.query;
  if (question != std::string_view::npos) {
    text.append(base.query ? "&" : "?").append(target.substr(question + 1));
  }
  auto url = parse_url(text);
  if (!url) {
    return Error(ErrorKind::invalid_request, "the path is invalid: " + url.error().message, false);
  }
  if (!is_under(base, *url) || (base.path != "/" && may_climb(path))) {
    return bridge_denial("the path could lead out of the bridge's base URL");
  }
  url->keep_path_as_written(text);
  url->username = base.username;
  url->password = base.password;
  return std::move(*url);
}

std::string rewrite_location(const Url& base, const Url& asked, const std::string& location,
                             const std::string& bridge_origin) {
  const auto url = parse_url(location, &asked);
  if (!url) return location;
  const std::string fragment = location.substr(std::min(location.find('#'), location.size()));
  if (!is_under(base, *url)) return parse_url(location) ? location : url->to_string() + fragment;
  std::string path = url->path.substr(path_stem(base).size());
  if (url->path == base.path) {
    path = "/";
  } else if (path == "/") {
    path = kBaseWithSlash;
  }
  const auto query = own_query(base, *url);
  return bridge_origin + path + (query ? "?" + *query : "") + fragment;
}

}  // namespace exec_server::client
