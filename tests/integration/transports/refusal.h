#pragma once

#include "tests/common/harness.h"

namespace exec_server::test {

// Whether the response has this status, and the one body shape of every HTTP-level refusal.
inline ::testing::AssertionResult is_refusal(const HttpResponse& response, int status) {
  const Json body = Json::parse(response.body, nullptr, false);
  if (response.status == status &&
      response.header("content-type").value_or("").starts_with("application/json") &&
      body.is_object() && body.value("jsonrpc", "") == "2.0" && body.contains("id") &&
      body.contains("error") && body["error"].value("code", 0) < 0 &&
      !body["error"].value("message", "").empty()) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "wanted " << status << " with a JSON-RPC error; got "
                                       << response.status << ": " << response.body;
}

}  // namespace exec_server::test
