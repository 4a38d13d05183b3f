#include <fmt/core.h>

#include "cli/flags/flags.h"
#include "cli/server/commands.h"
#include "exec_server/auth/jwt.h"
#include "support/file.h"
#include "support/json/writer.h"

namespace exec_server {
namespace {

struct TokenOptions {
  std::string shared_secret_file;
  std::string subject;
  Duration lifetime = std::chrono::hours(1);
  std::string issuer;
  std::string audience;
};

Buffer claims_of(const TokenOptions& options) {
  using std::chrono::seconds;
  const auto now = std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch());
  const seconds expiry = now + std::chrono::ceil<seconds>(options.lifetime);
  Buffer claims;
  JsonWriter json(claims);
  json.object().key("sub").text(options.subject);
  if (!options.issuer.empty()) json.key("iss").text(options.issuer);
  if (!options.audience.empty()) json.key("aud").text(options.audience);
  json.key("iat").number(static_cast<std::uint64_t>(now.count()));
  json.key("exp").number(static_cast<std::uint64_t>(expiry.count())).end();
  return claims;
}

void print_token(const TokenOptions& options) {
  if (options.shared_secret_file.empty()) throw ConfigError("give --ws-shared-secret-file FILE");
  if (options.subject.empty()) throw ConfigError("give --sub NAME, the client's identity");
  if (options.lifetime == Duration()) throw ConfigError("--ttl must be more than 0");
  const std::string token =
      sign_jwt(claims_of(options).view(), read_shared_key(options.shared_secret_file));
  if (const int error = write_all(STDOUT_FILENO, token + "\n")) {
    throw ConfigError("cannot write the token: " + describe_errno(error));
  }
}

}  // namespace

int run_token_command(std::vector<std::string> arguments) {
  TokenOptions options;
  Flags flags("exec-server token",
              "Print a JWT for a server that has --ws-auth signed-bearer-token and the same key.");
  flags.text("--ws-shared-secret-file", "FILE", options.shared_secret_file,
             "The key that signs it");
  flags.text("--sub", "NAME", options.subject, "The client's identity, as `clients` names it");
  flags.duration("--ttl", options.lifetime, "How long it is good for");
  flags.text("--ws-issuer", "TEXT", options.issuer, "Its `iss`, if the server asks for one");
  flags.text("--ws-audience", "TEXT", options.audience, "Its `aud`, likewise");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  try {
    print_token(options);
    return 0;
  } catch (const ConfigError& error) {
    fmt::print(stderr, "exec-server token: {}\n", error.what());
    return 2;
  }
}

}  // namespace exec_server
