#pragma once

#include "tests/common/harness.h"

namespace exec_server::test {

using testing::HasSubstr;
using testing::Not;

inline std::string har_fixture(const std::string& name) {
  return TESTS_SOURCE_DIR "/fixtures/har/" + name;
}

// A server with one client.
struct HarServer : Server {
  explicit HarServer(const Arguments& arguments, const ProcessOptions& options = {})
      : Server(arguments, options), client(*this) {}

  Fetched fetch(const Params& params) { return client.fetch(params); }

  int leave_and_stop() {
    client.disconnect();
    return stop();
  }

  RpcClient client;
};

class HarTest : public testing::Test {
 protected:
  Json entries() const { return Json::parse(folder_.read("a.har"))["log"]["entries"]; }

  void wait_for_entries(std::size_t count) const {
    wait_until("the recording", [&] {
      const Json har = Json::parse(folder_.read("a.har"), nullptr, false);
      return !har.is_discarded() && har["log"]["entries"].size() >= count;
    });
  }

  void write_entries(const std::vector<Json>& list) const {
    folder_.write("a.har", Json{{"log", {{"entries", list}}}}.dump());
  }

  TempDir folder_;
  const std::string file_ = folder_.path("a.har");
  Origin origin_;
};

}  // namespace exec_server::test
