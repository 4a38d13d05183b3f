#pragma once

#include <chrono>
#include <string>

#include "support/result.h"

namespace exec_server {

struct JwtRules {
  std::string key;
  std::string issuer;    // checked unless empty
  std::string audience;  // likewise
  std::chrono::seconds max_clock_skew{30};
};

// Verifies an HS256 token and returns its subject, which is empty if it has none. The errors are
// the reference's texts.
Result<std::string> verify_jwt(std::string_view token, const JwtRules& rules,
                               std::chrono::system_clock::time_point now);

}  // namespace exec_server
