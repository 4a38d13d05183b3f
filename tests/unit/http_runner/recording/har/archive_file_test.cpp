#include "http_runner/recording/har/archive_file.h"

#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "tests/common/temp_dir.h"
#include "tests/unit/http_runner/recording/samples.h"

namespace exec_server::recording {
namespace {

// While it lives, a write that would take a file beyond `size` gets that far, and then fails.
class FullDisk {
 public:
  explicit FullDisk(std::size_t size) : old_action_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{size, old_limit_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() {
    ::setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_action_);
  }

 private:
  sighandler_t old_action_;
  rlimit old_limit_{};
};

class HarArchiveFile : public testing::Test {
 protected:
  void add_entry() {
    ArchiveFile file(path_, log_);
    Entry entry = entry_for("GET", "http://a.test/added");
    entry.order = file.last_order() + 1;
    ASSERT_FALSE(file.append(text_of(entry)));
  }

  test::TempDir folder_;
  std::string path_ = folder_.path("a.har");
  Log log_{LogLevel::off};
};

TEST_F(HarArchiveFile, AddsToAFileInAnyLayout) {
  const std::string old = answering(R"({"status": 200, "content": {"text": "]}} \udcff"}})");
  for (const std::string& text : std::vector<std::string>{
           R"({"log":{"entries":[)" + old + "]}}",
           "\xEF\xBB\xBF{\r\n\"log\": {\"entries\": [\r\n" + old + "\r\n       ]\r\n    }\r\n}\r\n",
           R"({"log": {"entries": [)" + old + R"( ] , "pages": [[]], "comment": "]"}, "a": []})"}) {
    folder_.write("a.har", text);
    add_entry();
    add_entry();
    const std::size_t old_end = text.find(old) + old.size();
    EXPECT_EQ(folder_.read("a.har").substr(0, old_end), text.substr(0, old_end));
    EXPECT_EQ(text.find("pages") == std::string::npos,
              folder_.read("a.har").find("pages") == std::string::npos);
    const Archive archive = load_archive(path_);
    ASSERT_EQ(archive.entries.size(), 3);
    EXPECT_EQ(archive.entries[2].order, 3);
  }
}

TEST_F(HarArchiveFile, SurvivesAWriteThatIsCutAtAnyByte) {
  add_entry();
  const std::string before = folder_.read("a.har");
  add_entry();
  const std::string after = folder_.read("a.har");
  EXPECT_EQ(nlohmann::json::parse(after)["log"]["entries"].size(), 2);
  for (std::size_t size = before.size() - kArchiveEnd.size(); size < after.size(); ++size) {
    const std::string torn = after.substr(0, size) + before.substr(std::min(size, before.size()));
    const bool has_second = size >= after.size() - kArchiveEnd.size();
    ASSERT_EQ(parse_archive("a.har", torn).entries.size(), has_second ? 2 : 1) << size;
    if (has_second) continue;
    folder_.write("a.har", torn);
    add_entry();
    ASSERT_EQ(folder_.read("a.har"), after) << size;
  }
}

TEST_F(HarArchiveFile, SurvivesACutAtAnyByteAfterItHasGainedAVersion) {
  folder_.write("a.har", R"({"log": {"entries": [)" + answering(R"({"status": 200})") +
                             std::string(kArchiveEnd));
  add_entry();
  const std::string before = folder_.read("a.har");
  const std::size_t start = load_archive(path_).end_of_entries;
  add_entry();
  const std::string after = folder_.read("a.har");
  const std::size_t end = load_archive(path_).end_of_entries;
  for (std::size_t size = start; size < after.size(); ++size) {
    const std::string torn = after.substr(0, size) + before.substr(std::min(size, before.size()));
    ASSERT_EQ(parse_archive("a.har", torn).entries.size(), size >= end ? 3 : 2) << size;
  }
}

TEST_F(HarArchiveFile, AddsToTheFilesOfEarlierReleasesAndOtherToolsAndKeepsTheirEntries) {
  for (const char* name :
       {"released/recording-2.har", "released/recording-2-stable.har", "fixtures/har/faults.har",
        "fixtures/har/playwright.har", "fixtures/har/version-1.har"}) {
    std::filesystem::copy_file(std::filesystem::path(TESTS_SOURCE_DIR) / name, path_,
                               std::filesystem::copy_options::overwrite_existing);
    const Archive before = load_archive(path_);
    add_entry();
    const Archive after = load_archive(path_);
    EXPECT_EQ(after.version, kFormatVersion) << name;
    EXPECT_THAT(after.skipped, testing::IsEmpty()) << name;
    ASSERT_EQ(after.entries.size(), before.entries.size() + 1) << name;
    for (std::size_t i = 0; i < before.entries.size(); ++i) {
      EXPECT_EQ(text_of(after.entries[i]), text_of(before.entries[i])) << name;
    }
  }
}

TEST_F(HarArchiveFile, SurvivesACutInItsFirstEntry) {
  add_entry();
  const std::string whole = folder_.read("a.har");
  folder_.write("a.har", whole.substr(0, whole.size() / 2));
  add_entry();
  EXPECT_EQ(folder_.read("a.har"), whole);
}

TEST_F(HarArchiveFile, LeavesAFileWithOtherDamageAlone) {
  add_entry();
  const std::string whole = folder_.read("a.har");
  const auto without = [&](std::string_view part) {
    return std::string(whole).erase(whole.rfind(part), part.size());
  };
  for (const std::string& text :
       {whole + whole, without("\n      }"), without(","), std::string("notes\n")}) {
    folder_.write("a.har", text);
    EXPECT_THAT(config_error_of([&] { add_entry(); }),
                HasSubstr(text.starts_with('{') ? "parse error" : "not a HAR file"));
    EXPECT_EQ(folder_.read("a.har"), text);
  }
}

TEST_F(HarArchiveFile, NeverReusesAnOrderThatAPieceWaitsFor) {
  folder_.write("a.har", R"({"log": {"entries": [)" +
                             answering(R"({"status": 200, "_endAfter": 8})") + "]}}");
  EXPECT_EQ(ArchiveFile(path_, log_).last_order(), 8);
}

TEST_F(HarArchiveFile, NoticesThatItWasDeleted) {
  ArchiveFile file(path_, log_);
  EXPECT_FALSE(file.sync());
  std::filesystem::remove(path_);
  EXPECT_THAT(file.sync().value_or(Error()).message, HasSubstr("was deleted"));
}

TEST_F(HarArchiveFile, StaysAsItWasWhereverTheDiskFills) {
  const std::string entry = text_of(entry_for("GET", "http://a.test/"));
  for (const std::string text :
       {R"({"log": {"_formatVersion": 1, "entries": []}})",
        R"({"log": {"entries": [], "_formatVersion": 1}})", R"({"log": {"entries": []}})"}) {
    for (const bool is_sorted : {false, true}) {
      folder_.write("a.har", text);
      ArchiveFile file(path_, log_);
      const auto append_within = [&](std::size_t size) {
        const FullDisk disk(size);
        return file.append(entry, is_sorted ? "url" : "");
      };
      std::size_t size = text.size();
      for (; append_within(size); ++size) {
        ASSERT_EQ(folder_.read("a.har"), text) << size;
      }
      EXPECT_EQ(folder_.read("a.har").size(), size);
      const auto log = nlohmann::json::parse(folder_.read("a.har"))["log"];
      EXPECT_EQ(log["entries"].size(), 1);
      EXPECT_EQ(log["_formatVersion"], 3);
      EXPECT_EQ(log.contains("_sortedBy"), is_sorted);
    }
  }
}

TEST_F(HarArchiveFile, CanBeBegunAgainAfterTheDiskWasFull) {
  const std::string error = config_error_of([&] {
    const FullDisk disk(20);
    const ArchiveFile file(path_, log_);
  });
  EXPECT_THAT(error, HasSubstr("File too large"));
  add_entry();
  EXPECT_EQ(load_archive(path_).entries.size(), 1);
}

TEST(HarFileVersion, IsRaisedWhereverItStandsOrIsAdded) {
  for (const char* text :
       {R"({"log": {"_formatVersion": 1, "entries": []}})",
        R"({"log": {"entries": [], "_formatVersion": 1}})", R"({"log": {"entries": []}})"}) {
    const test::TempDir folder;
    const std::string path = folder.write("a.har", text);
    Log log(LogLevel::off);
    ArchiveFile file(path, log);
    EXPECT_EQ(folder.read("a.har"), text);
    for (const std::size_t count : {1U, 2U, 3U}) {
      EXPECT_FALSE(file.append(text_of(entry_for("GET", "http://a.test/"))));
      EXPECT_EQ(load_archive(path).version, kFormatVersion) << text;
      EXPECT_EQ(load_archive(path).entries.size(), count);
    }
  }
}

TEST_F(HarArchiveFile, IsBegunAtTheCurrentVersion) {
  const ArchiveFile file(path_, log_);
  EXPECT_EQ(load_archive(path_).version, kFormatVersion);
}

TEST_F(HarArchiveFile, KeepsTheMeaningOfOldEntriesWhenItGainsAVersion) {
  // From a browser, an empty file is one that was not saved. From us it is an empty file.
  const std::string form =
      "--b\r\nContent-Disposition: form-data; name=\"a\"; filename=\"a\"\r\n\r\n\r\n--b--\r\n";
  const std::string upload = text_of(entry_for(
      "POST", "http://a.test/", form, {{"content-type", "multipart/form-data; boundary=b"}}));
  for (const std::string version : {"", R"("_formatVersion": 1, )"}) {
    folder_.write("a.har", fmt::format(R"({{"log": {{{}"entries": [{}]}}}})", version, upload));
    const std::string before(load_archive(path_).entries.at(0).request_body.view());
    EXPECT_EQ(before == form, !version.empty());
    for (const std::size_t added : {1U, 2U}) {
      ASSERT_FALSE(ArchiveFile(path_, log_).append(upload));
      const Archive archive = load_archive(path_);
      EXPECT_EQ(archive.version, kFormatVersion);
      EXPECT_EQ(archive.entries.at(0).request_body.view(), before);
      EXPECT_EQ(archive.entries.at(added).request_body.view(), form);
    }
  }
}

}  // namespace
}  // namespace exec_server::recording
