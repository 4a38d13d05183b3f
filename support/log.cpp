#include "support/log.h"

#include <spdlog/async.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <future>
#include <thread>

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

std::string format_line(LogFormat format, LogLevel level, std::string_view message) {
  constexpr std::array<std::string_view, 4> kLevelNames = {"debug", "info", "warn", "error"};
  const std::string_view name = kLevelNames.at(static_cast<std::size_t>(level));
  const std::string time = format_timestamp(std::chrono::system_clock::now());
  const std::string text = printable(message, kMaxLineLength);
  if (format == LogFormat::text) return fmt::format("{} {}: {}", time, name, text);
  Buffer quoted;
  append_json_string(quoted, text);
  return fmt::format(R"({{"time":"{}","level":"{}","message":{}}})", time, name, quoted.view());
}

// Not through stdio: a stalled write would hold its lock, and exit() waits for that.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& line) override {
    write_all(STDERR_FILENO, std::string(line.payload.data(), line.payload.size()) + '\n');
  }
  void flush_() override {}
};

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

struct Log::Impl {
  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(kMaxQueuedLines, 1);
  std::shared_ptr<spdlog::async_logger> logger = std::make_shared<spdlog::async_logger>(
      "", std::make_shared<StderrSink>(), writer, spdlog::async_overflow_policy::overrun_oldest);
  std::atomic<std::size_t> dropped = 0;
};

Log::Log(LogLevel level, LogFormat format) : level_(level), format_(format) {
  const SignalsBlocked blocked;  // for the thread that spdlog starts
  impl_ = std::make_unique<Impl>();
}

Log::~Log() {
  // Destroying the writer waits for its lines, which is for ever if nobody reads stderr.
  std::packaged_task<void()> finish([impl = std::move(impl_)]() mutable {
    impl->writer.reset();  // first, so that its thread never outlives our hold on the logger
    impl.reset();
  });
  const std::future<void> finished = finish.get_future();
  std::thread thread = start_thread(std::move(finish));
  if (finished.wait_for(kLastLinesWait) == std::future_status::ready) {
    thread.join();
  } else {
    thread.detach();
  }
}

void Log::write(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (!shows(level)) return;
  if (impl_->writer->queue_size() + 2 >= kMaxQueuedLines) {
    ++impl_->dropped;
    return;
  }
  if (const std::size_t dropped = impl_->dropped.exchange(0); dropped > 0) {
    enqueue(LogLevel::warn, fmt::format("dropped {} log lines: stderr was stalled", dropped));
  }
  enqueue(level, fmt::vformat(format, args));
}

void Log::enqueue(LogLevel level, std::string_view message) {
  impl_->logger->info("{}{}", is_for_journal_ ? journal_priority(level) : "",
                      format_line(format_, level, message));
}

}  // namespace exec_server
