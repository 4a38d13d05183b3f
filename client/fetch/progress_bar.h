#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "net/event_loop.h"

namespace exec_server::client {

// A line of at most `columns` characters. Without a total there is no bar, only figures.
std::string format_progress(std::uint64_t done, std::optional<std::uint64_t> total,
                            Duration elapsed, std::size_t columns);

// Keeps that line fresh on stderr, which must be a terminal, and ends it when destroyed.
class ProgressBar {
 public:
  ProgressBar(EventLoop& loop, std::optional<std::uint64_t> total);
  ~ProgressBar();

  void advance(std::size_t bytes) { done_ += bytes; }

 private:
  void draw();

  std::optional<std::uint64_t> total_;
  std::uint64_t done_ = 0;
  TimePoint started_ = Clock::now();
  Timer redraw_;
};

}  // namespace exec_server::client
