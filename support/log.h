#pragma once

#include <fmt/core.h>

#include <atomic>
#include <string_view>

#include "support/worker.h"

namespace exec_server {

enum class LogLevel { debug, info, warn, error, off };
enum class LogFormat { text, json };

// systemd's journal takes a line's priority from a prefix, which it removes.
bool is_stderr_the_journal();
std::string_view journal_priority(LogLevel level);

// Lines on stderr, from any thread. A thread of its own writes them, so a stalled reader costs
// lines (and a notice that says how many) but never stalls the caller. Control characters
// are escaped, so one call is always one line.
class Log {
 public:
  using Tap = std::function<void(LogLevel, std::string_view topic, std::string_view message)>;

  explicit Log(LogLevel level = LogLevel::info, LogFormat format = LogFormat::text);
  // One that writes nothing, and gives its warnings and errors to `tap` on the caller's thread.
  explicit Log(Tap tap) : level_(LogLevel::warn), tap_(std::move(tap)) {}
  ~Log();

  template <typename... Args>
  void debug(fmt::format_string<Args...> format, Args&&... args) {
    write(LogLevel::debug, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    write(LogLevel::info, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    write(LogLevel::warn, format, fmt::make_format_args(args...));
  }
  // A program can tell the line by its `topic` in the JSON format.
  void warn_about(std::string_view topic, std::string_view message) {
    write(LogLevel::warn, "{}", fmt::make_format_args(message), topic);
  }
  template <typename... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) {
    write(LogLevel::error, format, fmt::make_format_args(args...));
  }
  void error_about(std::string_view topic, std::string_view message) {
    write(LogLevel::error, "{}", fmt::make_format_args(message), topic);
  }

  // Waits a moment for the lines so far to be written.
  void flush();

  bool shows(LogLevel level) const { return level >= level_; }

 private:
  void write(LogLevel level, fmt::string_view format, fmt::format_args args,
             std::string_view topic = {});

  LogLevel level_;
  LogFormat format_ = LogFormat::text;
  bool is_for_journal_ = false;
  Tap tap_;
  std::atomic<std::size_t> dropped_ = 0;
  std::optional<Worker<std::string>> writer_;  // unless there is a tap
};

}  // namespace exec_server
