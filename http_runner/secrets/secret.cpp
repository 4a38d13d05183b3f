#include "http_runner/secrets/secret.h"

#include <algorithm>

#include "protocol/base64.h"
#include "protocol/url.h"

namespace exec_server {
namespace {

std::string with_backslashes(std::string_view text, std::string_view before) {
  std::string escaped;
  for (const char c : text) {
    if (before.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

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
    texts.insert(texts.end(), {form, percent_encode(form, "-._~"), with_backslashes(form, "\"\\"),
                               with_backslashes(form, "\"\\/")});
  }
  if (is_basic) texts.push_back(sent.substr(0, sent.find('=')));
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return texts;
}

}  // namespace

void SecretValue::list_echoes(std::vector<std::string>& texts) const {
  for (const std::vector<std::string>& forms : echoes) {
    texts.insert(texts.end(), forms.begin(), forms.end());
  }
}

std::shared_ptr<const SecretValue> SecretState::value() const {
  const std::lock_guard lock(mutex_);
  return value_;
}

void SecretState::set_value(std::shared_ptr<const SecretValue> value) {
  const std::lock_guard lock(mutex_);
  value_ = std::move(value);
}

std::optional<Error> Secret::take(const std::string& text) const {
  if (basic_password && text.find(':') != std::string::npos) {
    return Error{"the value holds a colon, which a Basic user name cannot"};
  }
  SecretValue next{.sent = form_to_send(*this, text)};
  next.echoes.push_back(likely_echoes(text, next.sent, is_basic()));
  state->is_usable = true;
  if (const auto last = state->value()) {
    if (last->sent == next.sent && last->echoes.front() == next.echoes.front()) return std::nullopt;
    const std::size_t kept = std::min(last->echoes.size(), SecretValue::kMaxEarlierValues);
    std::copy_n(last->echoes.begin(), kept, std::back_inserter(next.echoes));
  }
  state->set_value(std::make_shared<const SecretValue>(std::move(next)));
  return std::nullopt;
}

}  // namespace exec_server
