#pragma once

#include "tests/common/harness.h"
#include "tests/common/jwt.h"

namespace exec_server::test {

using testing::HasSubstr;

// "admitted", or the status and body of the refusal.
inline std::string admission(const std::string& url, const ConnectOptions& options = {}) {
  const WebSocket socket(url, options);
  const HttpResponse& answer = socket.handshake();
  return answer.status == 101 ? "admitted" : std::to_string(answer.status) + " " + answer.body;
}

}  // namespace exec_server::test
