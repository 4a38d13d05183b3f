#pragma once

#include "http_runner/secrets/secret_source.h"

namespace exec_server::aws {

constexpr const char* kIdVariable = "AWS_ACCESS_KEY_ID";
constexpr const char* kSecretVariable = "AWS_SECRET_ACCESS_KEY";
constexpr const char* kTokenVariable = "AWS_SESSION_TOKEN";

struct Keys {
  std::string id;
  std::string secret;
  std::string token;  // of a session
  Duration fresh_for{};
  Duration good_for{};  // if they say when they expire
};

// From the source's command, or else from the usual variables. Blocks. No error quotes a key.
Result<Keys> fetch_keys(const SecretSource& source, int stop_fd);

}  // namespace exec_server::aws
