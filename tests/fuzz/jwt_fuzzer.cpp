// The input is a JWT's header, a line feed, and its claims. Signed here, it is accepted only if
// another JSON reader finds that it should be, only until it expires, and never once changed.
#include <nlohmann/json.hpp>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "exec_server/auth/jwt.h"
#include "protocol/base64.h"

namespace {

using namespace exec_server;
using Json = nlohmann::json;

constexpr std::int64_t kNow = 1'000'000'000;
constexpr std::chrono::system_clock::time_point kNowAsTime{std::chrono::seconds(kNow)};
// The examples of RFC 7515 and RFC 8037.
constexpr std::string_view kPublicKeys = R"({"keys": [
  {"kty": "EC", "crv": "P-256", "kid": "a", "x": "f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU",
   "y": "x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0"},
  {"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]})";

std::string signed_token(std::string_view header, std::string_view claims, const std::string& key) {
  const std::string content = to_base64url(header) + '.' + to_base64url(claims);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(content.data()), content.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return content + '.' + to_base64url(digest);
}

// The subject, if the token is good.
std::optional<std::string> judge(std::string_view header_text, std::string_view claims_text,
                                 const JwtRules& rules) {
  Json header = Json::parse(header_text, nullptr, false);
  Json claims = Json::parse(claims_text, nullptr, false);
  if (!header.is_object() || !claims.is_object()) return std::nullopt;
  if (header.contains("crit") || header["alg"] != "HS256") return std::nullopt;
  const auto whole_seconds_ahead = [](const Json& time) {
    return std::floor(time.get<double>()) - static_cast<double>(kNow);
  };
  const auto skew = static_cast<double>(rules.max_clock_skew.count());
  const Json expiry = claims["exp"];
  const Json not_before = claims["nbf"];
  const Json audience = claims["aud"];
  const Json subject = claims["sub"];
  const bool is_good =
      expiry.is_number() && whole_seconds_ahead(expiry) >= -skew &&
      (not_before.is_null() ||
       (not_before.is_number() && whole_seconds_ahead(not_before) <= skew)) &&
      claims["iss"] == rules.issuer && (subject.is_null() || subject.is_string()) &&
      (audience == rules.audience ||
       (audience.is_array() && std::count(audience.begin(), audience.end(), rules.audience) > 0));
  if (!is_good) return std::nullopt;
  return subject.is_null() ? "" : subject.get<std::string>();
}

void check_lifetime(const std::string& token, const JwtRules& rules, Duration time_left) {
  if (time_left <= Duration::zero()) std::abort();
  if (!verify_jwt(token, rules, kNowAsTime + time_left - std::chrono::milliseconds(1)))
    std::abort();
  const bool is_capped = time_left >= std::chrono::years(10);
  if (!is_capped && verify_jwt(token, rules, kNowAsTime + time_left)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const JwtRules rules{std::string(32, 'k'), parse_jwks(kPublicKeys).keys, "them", "us"};
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view header = input.substr(0, input.find('\n'));
  const std::string_view claims = input.substr(std::min(header.size() + 1, size));
  // Nobody signed these. The second has a signature of the size that the public keys take.
  const std::string content = to_base64url(header) + '.' + to_base64url(claims) + '.';
  for (const std::string& forged :
       {std::string(input), content + to_base64url(claims.substr(0, 64)), content}) {
    if (verify_jwt(forged, rules, kNowAsTime)) std::abort();
  }

  const std::string token = signed_token(header, claims, rules.shared_key);
  const auto verified = verify_jwt(token, rules, kNowAsTime);
  if (!verified) return 0;
  if (judge(header, claims, rules) != verified->subject) std::abort();
  check_lifetime(token, rules, verified->time_left);

  const std::size_t hash = std::hash<std::string_view>()(input);
  std::string changed = token;
  changed[hash % token.size()] = static_cast<char>(hash >> 56);
  if (changed != token && verify_jwt(changed, rules, kNowAsTime)) std::abort();
  return 0;
}
