#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "http_runner/secrets/secret_source.h"

namespace exec_server {

// What a secret is at one time.
struct SecretValue {
  static constexpr std::size_t kMaxEarlierValues = 16;

  void list_echoes(std::vector<std::string>& texts) const;

  std::string sent;  // base64 already for Basic, and escaped for a query
  // The forms in which an origin is likely to echo it, and then those of each earlier value.
  std::vector<std::vector<std::string>> echoes;
};

// The part of a secret that changes while its policy is in force.
class SecretState {
 public:
  // Null until there has been one. Any thread may ask.
  std::shared_ptr<const SecretValue> value() const;
  void set_value(std::shared_ptr<const SecretValue> value);

  // The rest is for the loop's thread.
  TimePoint fresh_until;        // from then on, a request that needs it waits for a new look
  bool is_usable = false;       // if not, the value is only for scrubbing
  std::string problem;          // with the last look, if it failed
  TimePoint ignores_401_until;  // so that an origin cannot keep a command running

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const SecretValue> value_;
};

// A credential that the server holds for its clients. Copies share their state.
struct Secret {
  bool is_basic() const { return basic_user || basic_password; }
  // Where it travels, in words. A request has room for one secret in each place.
  std::string place() const { return query.empty() ? header : "the query parameter " + query; }

  // Makes `text` the value, unless it cannot travel as this secret does.
  std::optional<Error> take(const std::string& text) const;

  std::string name;
  SecretSource source;
  std::string header;  // in lower case; empty if it travels in the query
  std::string query;
  std::string prefix;
  std::optional<std::string> basic_user;      // the secret is the password
  std::optional<std::string> basic_password;  // the secret is the user name
  bool is_on_request = false;
  std::string placeholder;  // empty for the default

  std::shared_ptr<SecretState> state = std::make_shared<SecretState>();
};

}  // namespace exec_server
