#include "http_runner/recording/replay/miss_text.h"

#include <fmt/core.h>

#include "http_runner/credentials/evidence.h"
#include "http_runner/credentials/known_values.h"
#include "http_runner/policy/policy.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {

TextSet secrets_around(const Request& request, const policy::Policy* policy) {
  std::vector<std::string> texts =
      policy != nullptr ? policy->secret_texts() : std::vector<std::string>();
  for (const auto& [name, value] : environment_variables()) {
    if (is_named_credential(name, value) && looks_random(value)) texts.push_back(value);
  }
  for (const auto& [name, value, capitals] : request.headers) {
    const std::string_view secret = part_of(value, secret_part(value));
    if (is_named_credential(name, secret) && may_be_random(secret)) texts.emplace_back(secret);
  }
  return TextSet(texts);
}

std::string describe_miss(const Request& request, std::string_view cause, const TextSet& secrets) {
  return hide_secrets(
      fmt::format("no recorded answer for {} {}: {}", printable(request.method),
                  printable(without_credentials(request.url.without_query(), kRedacted), kKiB),
                  cause),
      secrets);
}

}  // namespace exec_server::recording
