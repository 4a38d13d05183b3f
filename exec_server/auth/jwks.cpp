#include "exec_server/auth/jwks.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "protocol/base64.h"
#include "support/file.h"
#include "support/json/damage.h"
#include "support/json/field.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxJwksFileSize = kMiB;
constexpr std::size_t kCoordinateSize = 32;
constexpr int kFewestRsaBits = 2048;
constexpr std::size_t kMaxNamedFaults = 10;

template <typename T>
std::unique_ptr<T, void (*)(T*)> owning(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

auto big_number(std::string_view bytes) {
  return owning(BN_bin2bn(octets(bytes), static_cast<int>(bytes.size()), nullptr), BN_free);
}

// A JWT has the two numbers side by side, and OpenSSL takes them in DER.
std::string ecdsa_signature_in_der(std::string_view signature) {
  if (signature.size() != 2 * kCoordinateSize) return "";
  const auto pair = owning(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(pair.get(), big_number(signature.substr(0, kCoordinateSize)).release(),
                 big_number(signature.substr(kCoordinateSize)).release());
  std::string der(static_cast<std::size_t>(i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &end);
  return der;
}

std::string key_bytes(const JsonField& jwk, std::string_view name) {
  const JsonField member = jwk[name];
  const std::string_view text = member.required().text();
  // Some issuers pad it.
  auto bytes = from_base64url(text.substr(0, text.find_last_not_of('=') + 1));
  if (!bytes || bytes->empty()) member.fail("is not base64url");
  return std::move(*bytes);
}

// Some issuers drop its leading zeros.
std::string coordinate(const JsonField& jwk, std::string_view name) {
  std::string bytes = key_bytes(jwk, name);
  return bytes.insert(0, kCoordinateSize - std::min(bytes.size(), kCoordinateSize), '\0');
}

EVP_PKEY* key_from(const char* type, OSSL_PARAM_BLD* builder) {
  const auto parameters = owning(OSSL_PARAM_BLD_to_param(builder), OSSL_PARAM_free);
  const auto context =
      owning(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  EVP_PKEY_fromdata_init(context.get());
  EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return key;
}

// Null if the numbers make no key.
EVP_PKEY* make_public_key(const JsonField& jwk, std::string_view algorithm) {
  if (algorithm == "EdDSA") {
    const std::string point = key_bytes(jwk, "x");
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(point), point.size());
  }
  const auto builder = owning(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (algorithm == "ES256") {
    const std::string point = '\x04' + coordinate(jwk, "x") + coordinate(jwk, "y");
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                     point.size());
    return key_from("EC", builder.get());
  }
  const auto modulus = big_number(key_bytes(jwk, "n"));
  const auto exponent = big_number(key_bytes(jwk, "e"));
  if (BN_num_bits(modulus.get()) < kFewestRsaBits) {
    jwk.fail(fmt::format("is an RSA key of fewer than {} bits", kFewestRsaBits));
  }
  // With an exponent of 1 anybody could sign for it, and with an even one nobody.
  if (BN_is_one(exponent.get()) == 1 || BN_is_odd(exponent.get()) == 0) return nullptr;
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  return key_from("RSA", builder.get());
}

// Empty if the key is not for us.
std::string_view algorithm_of(const JsonField& jwk) {
  const std::string_view type = jwk["kty"].required().text();
  const std::string_view curve = jwk["crv"].text();
  const std::string_view stated = jwk["alg"].text();
  if (jwk["use"] && jwk["use"].text() != "sig") return "";
  if (type == "RSA" && (stated.empty() || stated == "RS256")) return "RS256";
  if (type == "EC" && curve == "P-256" && (stated.empty() || stated == "ES256")) return "ES256";
  return type == "OKP" && curve == "Ed25519" ? "EdDSA" : "";
}

// Throws ConfigError if the key is meant for us, but weak or damaged.
void add_key(const JsonField& jwk, std::vector<PublicKey>& keys) {
  const std::string_view algorithm = algorithm_of(jwk);
  if (algorithm.empty()) return;
  PublicKey key{std::string(jwk["kid"].text()), algorithm};
  key.key.reset(make_public_key(jwk, algorithm), EVP_PKEY_free);
  ERR_clear_error();
  if (!key.key) jwk.fail("is not a valid key");
  keys.push_back(std::move(key));
}

}  // namespace

JwkSet parse_jwks(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw ConfigError("it holds NUL bytes; save it as UTF-8 text");
  }
  if (trim(text).starts_with("-----BEGIN")) throw ConfigError("it is PEM, and must be a JWK set");
  JsonReader reader;
  const auto root = reader.parse_copy(text);
  if (!root) {
    const std::string cause = find_syntax_error(text).cause;
    throw ConfigError("it is not a JWK set: " + (cause.empty() ? root.error().message : cause));
  }
  const JsonField top(**root);
  if (top["jwks_uri"]) throw ConfigError("it is a discovery document; fetch its `jwks_uri`");

  JwkSet set;
  std::size_t fault_count = 0;
  const auto add = [&](const JsonField& jwk) {
    try {
      add_key(jwk, set.keys);
    } catch (const ConfigError& error) {
      if (++fault_count > kMaxNamedFaults) return;
      set.faults.append(set.faults.empty() ? "" : "; ").append(error.what());
    }
  };
  if (top["kty"]) {
    add(top);
  } else {
    top["keys"].required().for_each(add);
  }
  if (fault_count > kMaxNamedFaults) {
    set.faults += fmt::format("; and {} more", fault_count - kMaxNamedFaults);
  }
  if (set.keys.empty()) {
    throw ConfigError("it has no key for RS256, ES256 or EdDSA signatures" +
                      (set.faults.empty() ? "" : " that can be used: " + set.faults));
  }
  return set;
}

bool PublicKey::verifies(std::string_view content, std::string_view signature) const {
  const std::string proof =
      algorithm == "ES256" ? ecdsa_signature_in_der(signature) : std::string(signature);
  const auto context = owning(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* digest = algorithm == "EdDSA" ? nullptr : EVP_sha256();
  const bool is_valid =
      EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, key.get()) == 1 &&
      EVP_DigestVerify(context.get(), octets(proof), proof.size(), octets(content),
                       content.size()) == 1;
  ERR_clear_error();  // or this thread's next TLS call would take them for its own
  return is_valid;
}

JwkSet read_jwks_file(const std::string& path) {
  const auto text = read_file(path, kMaxJwksFileSize);
  if (!text) throw ConfigError("--ws-jwks-file: " + text.error().message);
  try {
    return parse_jwks(without_byte_order_mark(*text));
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("--ws-jwks-file {}: {}", path, error.what()));
  }
}

}  // namespace exec_server
