#pragma once

#include <memory>
#include <optional>
#include <string>

#include "http_runner/secrets/oauth/token_source.h"
#include "http_runner/secrets/secret_source.h"
#include "http_runner/secrets/secret_state.h"

namespace exec_server {

// A credential that the server holds for its clients. Copies share their state.
struct Secret {
  bool is_basic() const { return basic_user || basic_password; }
  // Where it travels, in words. A request has room for one secret in each place.
  std::string place() const { return query.empty() ? header : "the query parameter " + query; }

  // Takes what the source gave, and returns the problem if that is no value that it can send.
  std::optional<Error> take(const Result<std::string>& text, bool can_change = true) const;
  std::optional<Error> take_keys(const Result<aws::Keys>& keys) const;
  // Fetches the value anew, and takes it. Blocks. `client` is for OAuth.
  std::optional<Error> refresh(OwnClient* client, int stop_fd) const;

  std::string name;
  SecretSource source;
  std::string header;  // in lower case; empty if it travels in the query
  std::string query;
  std::string prefix;
  std::optional<std::string> basic_user;      // the secret is the password
  std::optional<std::string> basic_password;  // the secret is the user name
  std::shared_ptr<oauth::TokenSource> oauth;  // `source` then has its client secret, if any
  bool is_aws = false;
  bool is_on_request = false;
  bool is_only_for_queries = false;  // of GraphQL
  std::string placeholder;           // empty for the default

  std::shared_ptr<SecretState> state = std::make_shared<SecretState>();
};

}  // namespace exec_server
