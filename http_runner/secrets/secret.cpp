#include "http_runner/secrets/secret.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "protocol/base64.h"
#include "protocol/url.h"
#include "support/boundary.h"
#include "support/file.h"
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

std::optional<Error> Secret::take_keys(const Result<aws::Keys>& keys) const {
  if (!keys) {
    state->set_problem(keys.error(), Clock::now() + kPauseAfterFailure,
                       state->is_good_at(Clock::now()));
    return keys.error();
  }
  std::vector<std::string> echoes;
  for (const std::string& text : {keys->id, keys->secret, keys->token}) {
    if (text.empty()) continue;
    std::ranges::move(likely_echoes(text, text, false), std::back_inserter(echoes));
    // S3 quotes a request whose signature is wrong, and so its token, byte by byte.
    echoes.push_back(fmt::format(
        "{:02x}", fmt::join(std::vector<unsigned char>(text.begin(), text.end()), " ")));
  }
  const bool can_change = source.kind == SecretSource::Kind::command;
  state->set_value({keys->id, {std::move(echoes)}, *keys},
                   can_change ? Clock::now() + keys->fresh_for : TimePoint::max(),
                   Clock::now() + keys->good_for);
  return std::nullopt;
}

std::optional<Error> Secret::refresh(OwnClient* client, int stop_fd) const {
  if (is_aws) return take_keys(aws::fetch_keys(source, stop_fd));
  // A pipe that has taken the file's place would block.
  if (source.kind == SecretSource::Kind::file && !source.fixed_value && is_read_once(source.path()))
    return take(Error{source.name + " is no longer a regular file"});
  if (!oauth) return take(source.fetch(stop_fd));
  auto problem = contain([&] {
    oauth::TokenSource::Token token;
    // It may be rejected while we look, and those who wait for this refresh must get another.
    do {
      const std::string rejected = state->rejected();
      token = oauth->obtain(*client, source, rejected, stop_fd);
      if (token.text == rejected) break;
    } while (token.text == state->rejected());
    state->set_value({token.text, {likely_echoes(token.text, token.text, false)}},
                     Clock::now() + token.fresh_for, Clock::now() + token.good_for);
  });
  // A login that can still be used has not failed.
  const bool keeps_value = !oauth->client_id.empty() && state->is_good_at(Clock::now());
  if (problem) state->set_problem(*problem, Clock::now() + kPauseAfterFailure, keeps_value);
  return problem;
}

}  // namespace exec_server
