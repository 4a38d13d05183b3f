#include "http_runner/secrets/oauth/discovery.h"

#include <fmt/ranges.h>

#include "support/json/reader.h"

namespace exec_server::oauth {
namespace {

constexpr std::string_view kProbe =
    R"({"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",)"
    R"("capabilities":{},"clientInfo":{"name":"exec-server","version":")" EXEC_SERVER_VERSION
    R"("}}})";

std::string take_parameter_value(std::string_view& text) {
  if (!text.starts_with('"')) {
    const std::string_view token = text.substr(0, text.find_first_of(", \t"));
    text.remove_prefix(token.size());
    return std::string(token);
  }
  std::string value;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

std::string_view without_final_slash(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0));
}

std::vector<std::string> texts_of(const JsonValue& list) {
  std::vector<std::string> texts;
  for (const JsonValue& item : list) {
    if (item.is(JsonType::string)) texts.emplace_back(item.text);
  }
  return texts;
}

// The first that is there; null if none is. Some sites answer every path with a page.
const JsonValue* fetch_document(OwnClient& client, const std::vector<std::string>& urls,
                                JsonReader& reader) {
  for (const std::string& url : urls) {
    const auto response = client.send("GET", endpoint_url(url, "a URL of metadata"),
                                      {{"accept", "application/json"}});
    if (response.status >= 500)
      throw ConfigError(fmt::format("{} answered with status {}", printable(url), response.status));
    const auto json = reader.parse_copy(without_byte_order_mark(response.body));
    if (response.status == 200 && json && (*json)->is(JsonType::object)) return *json;
  }
  return nullptr;
}

// Returns whether there is any. Servers of revision 2025-03-26 have none.
bool read_resource_metadata(OwnClient& client, const Url& url, Authority& authority) {
  const auto probe = client.send(
      "POST", url,
      {{"content-type", "application/json"}, {"accept", "application/json, text/event-stream"}},
      kProbe);
  authority.scope = challenge_parameter(probe.headers, "scope");
  const std::string named = challenge_parameter(probe.headers, "resource_metadata");
  const std::string root = url.origin() + "/.well-known/oauth-protected-resource";
  JsonReader reader;
  const JsonValue* json = fetch_document(
      client,
      named.empty() ? std::vector{root + std::string(without_final_slash(url.path)), root}
                    : std::vector{named},
      reader);
  if (json == nullptr && !named.empty()) throw ConfigError(printable(named) + " holds no metadata");
  if (json == nullptr) return false;

  authority.resource = (*json)["resource"].text;
  const auto resource = parse_url(authority.resource);
  if (!resource || !resource->same_origin(url) ||
      !(url.path + '/').starts_with(std::string(without_final_slash(resource->path)) + '/')) {
    throw ConfigError(
        fmt::format("its metadata is for another resource, `{}`", printable(authority.resource)));
  }
  const std::vector<std::string> issuers = texts_of((*json)["authorization_servers"]);
  if (issuers.empty()) throw ConfigError("its metadata names no authorization server");
  authority.issuer = issuers.front();
  if (authority.scope.empty())
    authority.scope = fmt::to_string(fmt::join(texts_of((*json)["scopes_supported"]), " "));
  return true;
}

std::vector<std::string> metadata_urls(const Url& issuer) {
  const std::string origin = issuer.origin(), path(without_final_slash(issuer.path));
  std::vector urls{origin + "/.well-known/oauth-authorization-server" + path,
                   origin + "/.well-known/openid-configuration" + path};
  if (!path.empty()) urls.push_back(origin + path + "/.well-known/openid-configuration");
  return urls;
}

}  // namespace

std::string challenge_parameter(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    bool is_bearer = false;
    for (std::string_view rest = header.value;
         header.name == "www-authenticate" && !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find_first_of("=, \t"));
      rest = trim(rest.substr(word.size()));
      if (rest.starts_with('=')) {
        rest = trim(rest.substr(1));
        std::string value = take_parameter_value(rest);
        if (is_bearer && equals_ignoring_case(word, name)) return value;
      } else if (!word.empty()) {
        is_bearer = equals_ignoring_case(word, "bearer");
      }
      if (rest.starts_with(',')) rest.remove_prefix(1);
    }
  }
  return "";
}

Url endpoint_url(const std::string& text, std::string_view what) {
  auto url = parse_url(text);
  if (url) return std::move(*url);
  throw ConfigError(text.empty() ? fmt::format("the authorization server has no {}", what)
                                 : fmt::format("`{}` is no use as {}", printable(text), what));
}

Authority discover(OwnClient& client, const Url& url) {
  Authority authority{.resource = url.without_query(), .issuer = url.origin()};
  const bool has_metadata = read_resource_metadata(client, url, authority);
  const Url issuer = endpoint_url(authority.issuer, "an issuer");
  JsonReader reader;
  const JsonValue* found = fetch_document(client, metadata_urls(issuer), reader);
  if (found == nullptr && has_metadata)
    throw ConfigError(
        fmt::format("its authorization server {} has no metadata", printable(authority.issuer)));
  if (found == nullptr) {
    authority.authorization_endpoint = authority.issuer + "/authorize";
    authority.token_endpoint = authority.issuer + "/token";
    authority.registration_endpoint = authority.issuer + "/register";
    authority.has_pkce = true;
    return authority;
  }
  const JsonValue& json = *found;
  const std::string_view stated = json["issuer"].text;
  // Google and others differ by the slash of an empty path.
  const bool is_same =
      stated == authority.issuer ||
      (issuer.path == "/" && without_final_slash(stated) == without_final_slash(authority.issuer));
  // With no metadata of its own, the MCP server has named no issuer, but only its origin.
  if (!is_same && (has_metadata || !stated.starts_with(url.origin() + '/'))) {
    throw ConfigError(fmt::format("the metadata of {} is that of another issuer, `{}`",
                                  printable(authority.issuer), printable(stated)));
  }
  authority.issuer = stated;
  authority.authorization_endpoint = json["authorization_endpoint"].text;
  authority.token_endpoint = json["token_endpoint"].text;
  authority.registration_endpoint = json["registration_endpoint"].text;
  authority.revocation_endpoint = json["revocation_endpoint"].text;
  authority.auth_methods = texts_of(json["token_endpoint_auth_methods_supported"]);
  authority.has_pkce = is_listed(texts_of(json["code_challenge_methods_supported"]), "S256");
  authority.has_offline_access = is_listed(texts_of(json["scopes_supported"]), "offline_access");
  authority.names_issuer = json["authorization_response_iss_parameter_supported"].is_true();
  return authority;
}

}  // namespace exec_server::oauth
