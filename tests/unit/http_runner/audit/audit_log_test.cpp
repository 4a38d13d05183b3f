#include "http_runner/audit/audit_log.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "tests/common/temp_dir.h"
#include "tests/common/wait.h"

namespace exec_server {
namespace {

// Stands in for a disk that fills up and is then cleared.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &old_); }

 private:
  rlimit old_{};
};

struct AuditLogTest : testing::Test {
  void wait_for(const std::string& content) {
    test::wait_until(content, [&] { return files.read("audit") == content; });
  }

  test::TempDir files;
  std::string path = files.path("audit");
  Log log{LogLevel::off};
};

TEST_F(AuditLogTest, IsPrivateAndFlushedAtExit) {
  std::string expected;
  {
    AuditLog audit(path, log);
    for (int i = 0; i < 5000; ++i) {
      audit.append(std::to_string(i) + '\n');
      expected += std::to_string(i) + '\n';
    }
  }
  EXPECT_EQ(files.read("audit"), expected);
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
}

TEST_F(AuditLogTest, DoesNotContinueATornLine) {
  files.write("audit", "whole\ntor");
  AuditLog(path, log).append("next\n");
  EXPECT_EQ(files.read("audit"), "whole\ntor\nnext\n");
}

TEST_F(AuditLogTest, KeepsLinesUntilAFullDiskHasRoom) {
  AuditLog audit(path, log);
  {
    const FileSizeLimit full(8);
    audit.append("first\nsecond\n");
    wait_for("first\nse");
    audit.append("third\n");
  }
  wait_for("first\nsecond\nthird\n");
  EXPECT_EQ(audit.lost_lines(), 0U);
}

TEST_F(AuditLogTest, RotatingAFullFileRewritesTheTornLine) {
  AuditLog audit(path, log);
  const FileSizeLimit full(8);
  audit.append("first\nsecond\n");
  wait_for("first\nse");
  std::filesystem::rename(path, files.path("old"));
  audit.reopen();
  wait_for("second\n");
}

TEST_F(AuditLogTest, KeepsTheOldFileWhenTheNewCannotBeOpened) {
  {
    AuditLog audit(path, log);
    std::filesystem::rename(path, files.path("old"));
    std::filesystem::create_directory(path);
    audit.reopen();
    audit.append("line\n");
  }
  EXPECT_EQ(files.read("old"), "line\n");
}

TEST_F(AuditLogTest, AccountsForEveryLineWhenTheQueueOverflows) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const UniqueFd stalled_reader(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  auto audit = std::make_unique<AuditLog>(path, log);
  const std::string line = std::string(64 * kKiB - 1, 'x') + '\n';
  const std::size_t count = 3 * AuditLog::kMaxQueuedBytes / line.size();
  for (std::size_t i = 0; i < count; ++i) {
    audit->append(line);
  }
  const std::uint64_t lost = audit->lost_lines();
  EXPECT_GT(lost, 0U);

  auto reading = std::async(std::launch::async, [&] { return *read_file(path, kGiB); });
  audit.reset();
  const std::string written = reading.get();
  std::size_t reported = 0;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < written.size(); at = written.find('\n', at) + 1) {
    const std::string_view key = R"("lost_lines":)";
    if (written[at] == 'x') {
      ++kept;
    } else {
      reported += std::stoul(written.substr(written.find(key, at) + key.size(), 20));
    }
  }
  EXPECT_EQ(kept, count - lost);
  EXPECT_EQ(reported, lost);
}

}  // namespace
}  // namespace exec_server
