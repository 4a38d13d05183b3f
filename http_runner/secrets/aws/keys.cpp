#include "http_runner/secrets/aws/keys.h"

#include <ctime>

#include "protocol/headers.h"
#include "support/json/reader.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::aws {
namespace {

Result<Keys> keys_from_variables() {
  const auto id = SecretSource{.name = kIdVariable}.fetch();
  const auto secret = SecretSource{.name = kSecretVariable}.fetch();
  if (!id || !secret) return (id ? secret : id).error();
  return Keys{*id, *secret, std::string(trim(environment_variable(kTokenVariable)))};
}

// RFC 3339, with any offset and fraction.
std::optional<std::chrono::system_clock::time_point> parse_expiration(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || is_digit(*rest)) {
    ++rest;
  }
  if (*rest != '\0' && ::strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
  const std::chrono::seconds offset(parts.tm_gmtoff);
  return std::chrono::system_clock::from_time_t(
             std::clamp<std::time_t>(::timegm(&parts), 0, UINT32_MAX)) -
         offset;
}

Result<Keys> keys_from_command(const SecretSource& source, int stop_fd) {
  const auto output = source.output(stop_fd);
  if (!output) return output.error();
  JsonReader reader;
  const auto parsed = reader.parse_copy(without_byte_order_mark(*output));
  const JsonValue& json = parsed ? **parsed : kAbsentJson;
  const auto text = [&](const char* name) {
    return std::string(json[name].as_text().value_or(""));
  };
  Keys keys{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"), source.refresh};
  if (json["Version"].text != "1" || keys.id.empty() || keys.secret.empty())
    return Error{
        "the command's output is not that of a credential_process: JSON with Version 1, "
        "AccessKeyId and SecretAccessKey"};
  if (text("Expiration").empty()) return keys;
  const auto end = parse_expiration(text("Expiration"));
  if (!end) return Error{"the command's Expiration is not a time such as 2030-01-02T03:04:05Z"};
  const Duration left = *end - std::chrono::system_clock::now();
  if (left <= Duration()) return Error{"the command gave keys that have expired"};
  keys.good_for = left;
  keys.fresh_for =
      std::min(source.refresh, left - std::min<Duration>(left / 3, std::chrono::minutes(5)));
  return keys;
}

}  // namespace

Result<Keys> fetch_keys(const SecretSource& source, int stop_fd) {
  auto keys = source.kind == SecretSource::Kind::command ? keys_from_command(source, stop_fd)
                                                         : keys_from_variables();
  if (keys && !is_header_value(keys->id + keys->token))
    return Error{"a key holds a control character"};
  return keys;
}

}  // namespace exec_server::aws
