#include "exec_server/auth/jwt.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "protocol/base64.h"
#include "support/json/reader.h"

// On OpenSSL directly: Debian 12's cpp-jwt compares signatures in variable time, and cannot read
// a list of audiences.
namespace exec_server {
namespace {

std::optional<Buffer> decode_base64url(std::string_view part) {
  if (part.find_first_of("+/=") != std::string_view::npos) return std::nullopt;
  std::string text(part);
  std::replace(text.begin(), text.end(), '-', '+');
  std::replace(text.begin(), text.end(), '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  Buffer bytes;
  if (decode_base64(text, bytes)) return std::nullopt;
  return bytes;
}

bool is_signed_by(std::string_view content, std::string_view signature, const std::string& key) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> expected{};
  const auto given = decode_base64url(signature);
  return given && given->size() == expected.size() &&
         HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
              reinterpret_cast<const unsigned char*>(content.data()), content.size(),
              expected.data(), nullptr) != nullptr &&
         CRYPTO_memcmp(given->data(), expected.data(), expected.size()) == 0;
}

// Null unless it is a JSON object.
const JsonValue* decode_part(JsonReader& reader, std::string_view part) {
  const auto root = reader.parse_copy(decode_base64url(part).value_or(Buffer()).view());
  return root && (*root)->is(JsonType::object) ? *root : nullptr;
}

// The last of that name, as RFC 7519 asks, or else a JSON null.
const JsonValue& claim(const JsonValue& claims, std::string_view name) {
  static constexpr JsonValue kAbsent;
  const JsonValue* found = &kAbsent;
  for (const JsonValue& member : claims) {
    if (member.key == name) found = &member;
  }
  return *found;
}

bool is_whole_number(const JsonValue& value) {
  return value.is(JsonType::number) && value.text.find_first_of(".eE") == std::string_view::npos;
}

bool names_audience(const JsonValue& value, const std::string& audience) {
  for (const JsonValue& item : value) {
    if (value.is(JsonType::array) && item.is_text(audience)) return true;
  }
  return value.is_text(audience);
}

}  // namespace

Result<std::string> verify_jwt(std::string_view token, const JwtRules& rules,
                               std::chrono::system_clock::time_point now) {
  const Error invalid{"invalid websocket jwt"};
  const std::size_t first_dot = token.find('.');
  const std::size_t last_dot = token.rfind('.');
  // The signature comes first, so that no stranger's JSON is ever parsed.
  if (first_dot == last_dot ||
      !is_signed_by(token.substr(0, last_dot), token.substr(last_dot + 1), rules.key)) {
    return invalid;
  }
  JsonReader reader({.allows_repeated_keys = true});
  const JsonValue* header = decode_part(reader, token.substr(0, first_dot));
  if (header == nullptr || !claim(*header, "alg").is_text("HS256") ||
      header->find("crit") != nullptr) {
    return invalid;
  }
  const JsonValue* claims =
      decode_part(reader, token.substr(first_dot + 1, last_dot - first_dot - 1));
  if (claims == nullptr) return invalid;
  const JsonValue& expiry = claim(*claims, "exp");
  const JsonValue& not_before = claim(*claims, "nbf");
  const JsonValue& subject = claim(*claims, "sub");
  if (!is_whole_number(expiry) || !(not_before.is(JsonType::null) || is_whole_number(not_before)) ||
      !(subject.is(JsonType::null) || subject.is(JsonType::string))) {
    return invalid;
  }

  const auto seconds =
      static_cast<double>(std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count());
  const auto skew = static_cast<double>(rules.max_clock_skew.count());
  if (seconds > expiry.as_double() + skew) return Error{"expired websocket jwt"};
  if (!not_before.is(JsonType::null) && seconds < not_before.as_double() - skew) {
    return Error{"websocket jwt is not valid yet"};
  }
  if (!rules.issuer.empty() && !claim(*claims, "iss").is_text(rules.issuer)) {
    return Error{"websocket jwt issuer mismatch"};
  }
  if (!rules.audience.empty() && !names_audience(claim(*claims, "aud"), rules.audience)) {
    return Error{"websocket jwt audience mismatch"};
  }
  return std::string(subject.is(JsonType::null) ? "" : subject.text);
}

}  // namespace exec_server
