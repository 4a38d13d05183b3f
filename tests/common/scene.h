#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tests/common/origin.h"
#include "tests/common/rpc_client.h"

namespace exec_server::test {

// The cast of most tests: an origin, the server, and a client that has shaken hands.
struct Scene {
  explicit Scene(const Arguments& flags = {}, const ProcessOptions& options = {},
                 Transport transport = Transport::websocket);

  // Starts a stream, answers it with a chunked head, and waits for the client to have the reply.
  Exchange open_stream(Params params, const Fields& headers = {});
  Exchange open_stream(const std::string& request_id = "s");
  // Likewise, but the body ends with the connection, as write_until_paused() needs.
  Exchange open_unframed_stream(const Params& params);

  // Whether an ordinary request still works.
  ::testing::AssertionResult is_serving();

  Origin origin;
  Server server;
  RpcClient client;
};

// Each of these says all of what it found instead, and keeps large bodies out of the log.
::testing::AssertionResult contains(std::string_view text, std::string_view part);
::testing::AssertionResult succeeded(const Fetched& fetched, std::string_view body);
// As an error reply, with the code and wording that go with the kind, or as a terminal frame.
::testing::AssertionResult failed_as(const Fetched& fetched, std::string_view kind);
// An error reply with this code, whose message has `part` in it.
::testing::AssertionResult is_error(const Json& reply, int code, std::string_view part = {});

// Whether the binary fails with these arguments, prints no URL, and has `cause` on stderr.
::testing::AssertionResult refuses_to_start(const Arguments& arguments, std::string_view cause,
                                            const ProcessOptions& options = {});

// Writes noise as a body without a length, until the server has stopped reading it. Returns what
// the server took. Throws if that is more than socket buffers and a bounded outbox can explain.
std::string write_until_paused(Exchange& exchange);

}  // namespace exec_server::test
