#include "support/log.h"

#include <sys/stat.h>

#include <array>

#include "support/clock.h"
#include "support/file.h"
#include "support/json/writer.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxQueuedLines = 1024;
constexpr std::size_t kMaxLineLength = 8192;
constexpr auto kLastLinesWait = std::chrono::seconds(2);

std::string format_line(LogFormat format, LogLevel level, std::string_view message,
                        std::string_view topic) {
  constexpr std::array<std::string_view, 4> kLevelNames = {"debug", "info", "warn", "error"};
  const std::string_view name = kLevelNames.at(static_cast<std::size_t>(level));
  const std::string time = format_timestamp(std::chrono::system_clock::now());
  const std::string text = printable(message, kMaxLineLength);
  if (format == LogFormat::text) return fmt::format("{} {}: {}", time, name, text);
  return fmt::format(R"({{"time":"{}","level":"{}","message":{}{}}})", time, name,
                     json_string(text), topic.empty() ? "" : R"(,"topic":)" + json_string(topic));
}

// Not through stdio: a stalled write would hold its lock, and exit() waits for that.
void write_lines(std::deque<std::string>& lines) {
  for (const std::string& line : lines) {
    write_all(STDERR_FILENO, line);
  }
}

}  // namespace

bool is_stderr_the_journal() {
  // The variable alone could have been inherited from a parent that redirected our stderr.
  struct stat status {};
  return ::fstat(STDERR_FILENO, &status) == 0 &&
         environment_variable("JOURNAL_STREAM") ==
             fmt::format("{}:{}", status.st_dev, status.st_ino);
}

std::string_view journal_priority(LogLevel level) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"<7>", "<6>", "<4>", "<3>"};
  return kPrefixes.at(static_cast<std::size_t>(level));
}

Log::Log(LogLevel level, LogFormat format)
    : level_(level),
      format_(format),
      is_for_journal_(is_stderr_the_journal()),
      writer_(std::in_place, kMaxQueuedLines, write_lines) {}

// The last lines would take for ever if nobody read stderr.
Log::~Log() {
  if (writer_) writer_->finish(kLastLinesWait);
}

void Log::flush() {
  if (writer_) writer_->catch_up(kLastLinesWait);
}

void Log::write(LogLevel level, fmt::string_view format, fmt::format_args args,
                std::string_view topic) {
  if (!shows(level)) return;
  if (!writer_) return tap_(level, topic, fmt::vformat(format, args));
  const auto line = [this](LogLevel own_level, std::string_view message,
                           std::string_view about = {}) {
    return fmt::format("{}{}\n", is_for_journal_ ? journal_priority(own_level) : "",
                       format_line(format_, own_level, message, about));
  };
  std::string text = line(level, fmt::vformat(format, args), topic);
  const std::size_t dropped = dropped_.exchange(0);
  if (dropped > 0) {
    text.insert(
        0, line(LogLevel::warn, fmt::format("dropped {} log lines: stderr was stalled", dropped)));
  }
  if (!writer_->try_add(std::move(text))) dropped_ += dropped + 1;
}

}  // namespace exec_server
