#include "exec_server/auth/jwt.h"

#include <nlohmann/json.hpp>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "protocol/base64.h"

// On OpenSSL directly: Debian 12's cpp-jwt compares signatures in variable time, and cannot read
// a list of audiences.
namespace exec_server {
namespace {

using nlohmann::json;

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

json decode_part(std::string_view part) {
  const auto text = decode_base64url(part);
  return text ? json::parse(text->view(), nullptr, false) : json();
}

bool names_audience(const json& claim, const std::string& audience) {
  return claim == audience ||
         (claim.is_array() && std::find(claim.begin(), claim.end(), audience) != claim.end());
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
  json header = decode_part(token.substr(0, first_dot));
  json claims = decode_part(token.substr(first_dot + 1, last_dot - first_dot - 1));
  if (!header.is_object() || header["alg"] != "HS256" || header.contains("crit") ||
      !claims.is_object()) {
    return invalid;
  }
  const json& expiry = claims["exp"];
  const json& not_before = claims["nbf"];
  const json& subject = claims["sub"];
  if (!expiry.is_number_integer() || !(not_before.is_null() || not_before.is_number_integer()) ||
      !(subject.is_null() || subject.is_string())) {
    return invalid;
  }

  const auto seconds =
      static_cast<double>(std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count());
  const auto skew = static_cast<double>(rules.max_clock_skew.count());
  if (seconds > expiry.get<double>() + skew) return Error{"expired websocket jwt"};
  if (!not_before.is_null() && seconds < not_before.get<double>() - skew) {
    return Error{"websocket jwt is not valid yet"};
  }
  if (!rules.issuer.empty() && claims["iss"] != rules.issuer) {
    return Error{"websocket jwt issuer mismatch"};
  }
  if (!rules.audience.empty() && !names_audience(claims["aud"], rules.audience)) {
    return Error{"websocket jwt audience mismatch"};
  }
  return subject.is_null() ? std::string() : subject.get<std::string>();
}

}  // namespace exec_server
