// A limit on the size of files stands in for a full disk: a write gets part of the way, and fails.
#include <sys/resource.h>

#include <filesystem>

#include "tests/integration/recording/scene.h"

namespace exec_server::test {
namespace {

class StableRecording : public HarTest {
 protected:
  void SetUp() override { origin_.on("*", respond_with(200, std::string(4 * KiB, 'a'))); }

  void fetch_four(HarServer& recorder, const std::string& prefix) {
    for (const char* name : {"a", "b", "c", "d"}) {
      EXPECT_EQ(recorder.fetch(get(origin_.url(prefix + name))).status, 200);
    }
    wait_until("the partial file", [&] { return partial_entries() == 4; });
  }

  std::size_t partial_entries() const {
    const Json har = Json::parse(folder_.read("a.har.partial"), nullptr, false);
    return har.is_discarded() ? 0 : har["log"]["entries"].size();
  }

  // Records four requests, and then lets no file grow beyond `room` while the server exits.
  void expect_nothing_lost(const Arguments& flags, std::size_t room) {
    const std::string before = folder_.read("a.har");
    HarServer recorder(flags);
    fetch_four(recorder, "/new/");
    const rlimit limit{room, room};
    ASSERT_EQ(::prlimit(recorder.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
    EXPECT_EQ(recorder.leave_and_stop(), 1);
    EXPECT_TRUE(folder_.read("a.har") == before) << "with room for " << room;
    EXPECT_EQ(partial_entries(), 4);
    EXPECT_THAT(recorder.errors(), HasSubstr("File too large"));
    EXPECT_THAT(recorder.errors(), HasSubstr("what was recorded is in " + file_ + ".partial"));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path("")), {}), 2);
  }

  void record_old_entries() {
    HarServer recorder({"--record", file_});
    EXPECT_EQ(recorder.fetch(get(origin_.url("/old"))).status, 200);
    ASSERT_EQ(recorder.leave_and_stop(), 0);
  }
};

TEST_F(StableRecording, AddsAllOfItsEntriesOrNone) {
  record_old_entries();
  const std::size_t size = folder_.read("a.har").size();
  for (const std::size_t spare : {std::size_t{1}, 2 * KiB, 12 * KiB}) {
    expect_nothing_lost({"--record", file_, "--record-stable"}, size + spare);
  }
}

TEST_F(StableRecording, KeepsThePartialFileUntilTheSortedOneIsWhole) {
  record_old_entries();
  expect_nothing_lost({"--record", file_, "--record-stable", "--record-overwrite"}, 12 * KiB);
}

}  // namespace
}  // namespace exec_server::test
