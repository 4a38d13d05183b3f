#include "http_runner/secrets/secret.h"

#include <algorithm>

#include "protocol/base64.h"
#include "protocol/url.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr Duration kPauseAfterFailure = std::chrono::seconds(1);

std::string form_to_send(const Secret& secret, const std::string& text) {
  if (secret.basic_user) return to_base64(*secret.basic_user + ':' + text);
  if (secret.basic_password) return to_base64(text + ':' + *secret.basic_password);
  return secret.query.empty() ? text : percent_encode(text, "-._~");
}

std::vector<std::string> likely_echoes(const std::string& text, const std::string& sent,
                                       bool is_basic) {
  std::vector<std::string> texts;
  for (const std::string& form : {text, sent}) {
    // As in a URL or a form, and in JSON, where some writers escape the slash and some do not.
    const std::string json = replace_all(replace_all(form, "\\", "\\\\"), "\"", "\\\"");
    texts.insert(texts.end(),
                 {form, percent_encode(form, "-._~"), json, replace_all(json, "/", "\\/")});
  }
  if (is_basic) texts.push_back(sent.substr(0, sent.find('=')));
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return texts;
}

}  // namespace

std::optional<Error> Secret::take(const Result<std::string>& text, bool can_change) const {
  const auto after = [&](Duration span) {
    return can_change ? Clock::now() + span : TimePoint::max();
  };
  if (text && !(basic_password && text->find(':') != std::string::npos)) {
    const std::string sent = form_to_send(*this, *text);
    state->set_value({sent, {likely_echoes(*text, sent, is_basic())}}, after(source.refresh));
    return std::nullopt;
  }
  Error problem =
      text ? Error{"the value holds a colon, which a Basic user name cannot"} : text.error();
  // A file is missing or empty for a moment while it is rewritten, so its last value stands.
  state->set_problem(problem, after(kPauseAfterFailure), source.kind == SecretSource::Kind::file);
  return problem;
}

}  // namespace exec_server
