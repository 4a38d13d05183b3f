#include "tests/common/jwt.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <ctime>

#include "tests/common/bytes.h"

namespace exec_server::test {
namespace {

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text.substr(0, text.find('='));
}

}  // namespace

std::string sign_jwt(const nlohmann::json& claims, const std::string& key,
                     const nlohmann::json& header) {
  const std::string content = to_base64url(header.dump()) + "." + to_base64url(claims.dump());
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(content.data()), content.size(),
       reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  return content + "." + to_base64url(signature);
}

std::int64_t unix_time(std::int64_t offset) { return std::time(nullptr) + offset; }

ConnectOptions bearer(const std::string& token) {
  return {.headers = {{"authorization", "Bearer " + token}}};
}

Arguments JwtIssuer::flags(const Arguments& more) const {
  Arguments all = {"--ws-auth", "signed-bearer-token", "--ws-shared-secret-file", key_file_};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

ConnectOptions JwtIssuer::as(const std::string& subject) const {
  return bearer(sign_jwt({{"sub", subject}, {"exp", unix_time(3600)}}, key_));
}

}  // namespace exec_server::test
