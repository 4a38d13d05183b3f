#include "exec_server/auth/jwt.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <cmath>

#include "protocol/base64.h"
#include "protocol/digest.h"
#include "support/file.h"
#include "support/json/reader.h"

// On OpenSSL directly: Debian 12's cpp-jwt compares signatures in variable time, and cannot read
// a list of audiences.
namespace exec_server {
namespace {

constexpr std::size_t kShortestSharedKey = 32;

// Null unless it is a JSON object.
const JsonValue* decode_part(JsonReader& reader, std::string_view part) {
  const auto root = reader.parse_copy(from_base64url(part).value_or(""));
  return root && (*root)->is(JsonType::object) ? *root : nullptr;
}

// The last of that name, as RFC 7519 asks, or else a JSON null.
const JsonValue& claim(const JsonValue& claims, std::string_view name) {
  const JsonValue* found = &kAbsentJson;
  for (const JsonValue& member : claims) {
    if (member.key == name) found = &member;
  }
  return *found;
}

// A token chooses among the keys, but each key has one algorithm, whatever the token says.
bool is_signed(const JsonValue& header, std::string_view content, std::string_view signature,
               const JwtRules& rules) {
  const JsonValue& algorithm = claim(header, "alg");
  if (algorithm.is_text("HS256")) {
    const std::string expected = hmac_sha256(rules.shared_key, content);
    return !rules.shared_key.empty() && signature.size() == expected.size() &&
           CRYPTO_memcmp(signature.data(), expected.data(), expected.size()) == 0;
  }
  const std::string_view name = algorithm.is_text("Ed25519") ? "EdDSA" : algorithm.text;
  const JsonValue& id = claim(header, "kid");
  return std::any_of(rules.public_keys.begin(), rules.public_keys.end(), [&](const PublicKey& key) {
    return key.algorithm == name &&
           (key.id.empty() || id.is(JsonType::null) || id.is_text(key.id)) &&
           key.verifies(content, signature);
  });
}

bool names_audience(const JsonValue& value, const std::string& audience) {
  for (const JsonValue& item : value) {
    if (value.is(JsonType::array) && item.is_text(audience)) return true;
  }
  return value.is_text(audience);
}

}  // namespace

Result<VerifiedJwt> verify_jwt(std::string_view token, const JwtRules& rules,
                               std::chrono::system_clock::time_point now) {
  const Error invalid{"invalid websocket jwt"};
  const std::size_t first_dot = token.find('.');
  const std::size_t last_dot = token.rfind('.');
  if (first_dot == last_dot) return invalid;
  JsonReader reader({.allows_repeated_keys = true});
  const JsonValue* header = decode_part(reader, token.substr(0, first_dot));
  const auto signature = from_base64url(token.substr(last_dot + 1));
  if (header == nullptr || header->find("crit") != nullptr || !signature ||
      !is_signed(*header, token.substr(0, last_dot), *signature, rules)) {
    return invalid;
  }
  const JsonValue* claims =
      decode_part(reader, token.substr(first_dot + 1, last_dot - first_dot - 1));
  if (claims == nullptr) return invalid;
  const JsonValue& expiry = claim(*claims, "exp");
  const JsonValue& not_before = claim(*claims, "nbf");
  const JsonValue& subject = claim(*claims, "sub");
  if (!expiry.is(JsonType::number) ||
      !(not_before.is(JsonType::null) || not_before.is(JsonType::number)) ||
      !(subject.is(JsonType::null) || subject.is(JsonType::string))) {
    return invalid;
  }

  // Times count in whole seconds, and a token is good throughout its last.
  const double seconds = std::chrono::duration<double>(now.time_since_epoch()).count();
  const auto skew = static_cast<double>(rules.max_clock_skew.count());
  const double seconds_left = std::floor(expiry.as_double()) + 1 + skew - seconds;
  if (seconds_left <= 0) return Error{"expired websocket jwt"};
  if (!not_before.is(JsonType::null) && seconds < std::floor(not_before.as_double()) - skew) {
    return Error{"websocket jwt is not valid yet"};
  }
  if (!rules.issuer.empty() && !claim(*claims, "iss").is_text(rules.issuer)) {
    return Error{"websocket jwt issuer mismatch"};
  }
  if (!rules.audience.empty() && !names_audience(claim(*claims, "aud"), rules.audience)) {
    return Error{"websocket jwt audience mismatch"};
  }
  using Seconds = std::chrono::duration<double>;
  return VerifiedJwt{std::string(subject.is(JsonType::null) ? "" : subject.text),
                     std::chrono::ceil<Duration>(
                         std::min<Seconds>(Seconds(seconds_left), std::chrono::years(10)))};
}

std::string sign_jwt(std::string_view claims, const std::string& shared_key) {
  const std::string content =
      to_base64url(R"({"alg":"HS256","typ":"JWT"})") + '.' + to_base64url(claims);
  return content + '.' + to_base64url(hmac_sha256(shared_key, content));
}

std::string read_shared_key(const std::string& path) {
  auto key = read_token_file(path);
  if (!key) throw ConfigError("websocket auth secret: " + key.error().message);
  if (key->size() < kShortestSharedKey) {
    throw ConfigError(fmt::format("signed websocket bearer secret {} must be at least {} bytes",
                                  path, kShortestSharedKey));
  }
  return *key;
}

}  // namespace exec_server
