#include "http_runner/secrets/oauth/token_endpoint.h"

#include <fmt/core.h>

#include "protocol/base64.h"
#include "support/json/reader.h"
#include "support/json/writer.h"

namespace exec_server::oauth {
namespace {

constexpr const char* kBasicMethod = "client_secret_basic";
constexpr const char* kPostMethod = "client_secret_post";

std::string method_for_secret(const Authority& authority) {
  const auto& methods = authority.auth_methods;
  return is_listed(methods, kPostMethod) && !is_listed(methods, kBasicMethod) ? kPostMethod
                                                                              : kBasicMethod;
}

OwnClient::Response post_as_client(OwnClient& client, const Url& url, Form form,
                                   const Login& login) {
  Headers headers{{"content-type", "application/x-www-form-urlencoded"},
                  {"accept", "application/json"}};
  if (login.auth_method == kBasicMethod) {
    headers.push_back(
        {"authorization", "Basic " + to_base64(percent_encode(login.client_id, "-._~") + ':' +
                                               percent_encode(login.client_secret, "-._~"))});
  } else {
    form.insert(form.end(),
                {{"client_id", login.client_id}, {"client_secret", login.client_secret}});
  }
  // To hang up on a slow answer would lose the only good refresh token.
  return client.send("POST", url, std::move(headers), encode_form(form), std::chrono::minutes(3));
}

const JsonValue& json_in(const OwnClient::Response& response, JsonReader& reader) {
  const auto json = reader.parse_copy(without_byte_order_mark(response.body));
  return json ? **json : kAbsentJson;
}

// A client may come to read it, and a description can quote what was sent.
std::string describe_refusal(const OwnClient::Response& response, const JsonValue& json,
                             const Login& login) {
  std::string text(json["error"].text);
  if (const auto description = json["error_description"].as_text())
    text.append(": ").append(*description);
  for (const std::string& secret : {login.refresh_token, login.access_token, login.client_secret}) {
    if (!secret.empty())
      text = replace_all(replace_all(text, secret, "***"), percent_encode(secret, "-._~"), "***");
  }
  return fmt::format("{} answered with status {}{}", printable(login.issuer), response.status,
                     text.empty() ? "" : " (" + printable(text) + ")");
}

}  // namespace

std::string encode_form(const Form& form) {
  std::string text;
  for (const auto& [name, value] : form) {
    if (!value.empty())
      text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, percent_encode(value, "-._~"));
  }
  return text;
}

Login begin_login(const Url& url, const Authority& authority, std::string client_id,
                  std::string client_secret) {
  const std::string method = client_secret.empty() ? "none" : method_for_secret(authority);
  const bool is_preregistered = !client_id.empty();
  return {.url = url.without_query(),
          .resource = authority.resource,
          .issuer = authority.issuer,
          .token_endpoint = authority.token_endpoint,
          .revocation_endpoint = authority.revocation_endpoint,
          .client_id = std::move(client_id),
          .client_secret = std::move(client_secret),
          .auth_method = method,
          .is_preregistered = is_preregistered};
}

void register_client(OwnClient& client, const Authority& authority, const std::string& redirect_uri,
                     Login& login) {
  if (authority.registration_endpoint.empty())
    throw ConfigError(
        fmt::format("{} registers no clients by itself. Register one there, with the redirect URI "
                    "http://127.0.0.1:PORT/callback, and pass --client-id and --port",
                    printable(authority.issuer)));
  const auto& methods = authority.auth_methods;
  const std::string wanted =
      methods.empty() || is_listed(methods, "none") ? "none" : method_for_secret(authority);
  Buffer body;
  JsonWriter json(body);
  json.object().key("client_name").text("exec-server").key("application_type").text("native");
  json.key("redirect_uris").array().text(redirect_uri).end();
  json.key("grant_types")
      .raw(R"(["authorization_code","refresh_token"])")
      .key("response_types")
      .raw(R"(["code"])");
  if (!login.scope.empty()) json.key("scope").text(login.scope);
  json.key("token_endpoint_auth_method").text(wanted).end();
  const auto response = client.send(
      "POST", endpoint_url(authority.registration_endpoint, "registration endpoint"),
      {{"content-type", "application/json"}, {"accept", "application/json"}}, body.view());
  JsonReader reader;
  const JsonValue& answer = json_in(response, reader);
  if (response.status / 100 != 2 || answer["client_id"].text.empty())
    throw ConfigError("cannot register a client: " + describe_refusal(response, answer, login));
  login.client_id = answer["client_id"].text;
  login.client_secret = answer["client_secret"].as_text().value_or("");
  login.auth_method = answer["token_endpoint_auth_method"].as_text().value_or(
      wanted == "none" && !login.client_secret.empty() && !is_listed(methods, "none")
          ? kBasicMethod
          : wanted.c_str());
  if (login.auth_method == "none") login.client_secret.clear();
}

void request_tokens(OwnClient& client, Form grant, Login& login) {
  grant.emplace_back("resource", login.resource);
  const WallTime asked_at = wall_time();
  const auto response = post_as_client(client, endpoint_url(login.token_endpoint, "token endpoint"),
                                       std::move(grant), login);
  JsonReader reader;
  const JsonValue& answer = json_in(response, reader);
  const std::string_view token = answer["access_token"].as_text().value_or("");
  if (response.status != 200 || token.empty()) {
    const std::string message = describe_refusal(response, answer, login);
    const std::string_view error = answer["error"].text;
    if (error == "invalid_grant" || error == "invalid_client" || error == "bad_refresh_token")
      throw GrantRefused(message);
    throw ConfigError(message);
  }
  if (!is_header_value(token) ||
      !equals_ignoring_case(answer["token_type"].as_text().value_or("bearer"), "bearer"))
    throw GrantRefused(printable(login.issuer) + " gave a token that is not a Bearer token");
  login.access_token = token;
  if (const auto next = answer["refresh_token"].as_text(); next && !next->empty())
    login.refresh_token = *next;
  login.obtained_at = asked_at;
  login.expires_at.reset();
  // Some servers give a string or a fraction, and 0 for a token that lasts.
  const std::string_view life = answer["expires_in"].text;
  if (const std::uint64_t seconds = parse_unsigned(life.substr(0, life.find('.'))).value_or(0);
      seconds > 0)
    login.expires_at = asked_at + std::chrono::seconds(std::min<std::uint64_t>(seconds, INT32_MAX));
}

void revoke_tokens(OwnClient& client, const Login& login) {
  const Url url = endpoint_url(login.revocation_endpoint, "revocation endpoint");
  for (const auto& [kind, token] :
       Form{{"refresh_token", login.refresh_token}, {"access_token", login.access_token}}) {
    if (token.empty()) continue;
    const auto response = post_as_client(
        client, url, {{"token", token}, {"token_type_hint", std::string(kind)}}, login);
    JsonReader reader;
    // A server that cannot revoke an access token lets it run out.
    if (response.status / 100 != 2 && (kind == "refresh_token" || login.refresh_token.empty()))
      throw ConfigError(describe_refusal(response, json_in(response, reader), login));
  }
}

}  // namespace exec_server::oauth
