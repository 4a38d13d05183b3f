#pragma once

#include <gtest/gtest.h>

#include "http_runner/stage.h"

namespace exec_server {

// What a stage needs beside a request, with no limits and no policy.
struct TestCall {
  StageInput input(const Request& request) { return {request, context, route, report}; }

  Quota memory{SIZE_MAX / 2};
  Quota descriptors{1};
  CallContext context{"anonymous", "session",
                      "session",   memory,
                      descriptors, [](const Error& error) { ADD_FAILURE() << error.message; }};
  Route route;
  HopReport report;
};

}  // namespace exec_server
