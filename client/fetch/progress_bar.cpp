#include "client/fetch/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include "support/file.h"

namespace exec_server::client {
namespace {

constexpr auto kRedrawInterval = std::chrono::milliseconds(100);
constexpr std::size_t kNarrowestBar = 10;

std::string rounded_size(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  const char* unit = "";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{:.1f} {}", bytes, unit);
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string format_progress(std::uint64_t done, std::optional<std::uint64_t> total,
                            Duration elapsed, std::size_t columns) {
  const auto bytes = static_cast<double>(done);
  const double seconds = std::max(std::chrono::duration<double>(elapsed).count(), 0.001);
  std::string line =
      fmt::format("{:>10} {:>10}/s", rounded_size(bytes), rounded_size(bytes / seconds));
  if (total) {
    const double share = done >= *total ? 1 : bytes / static_cast<double>(*total);
    line = fmt::format("{:3}% {}", static_cast<int>(share * 100), line);
    if (columns >= line.size() + kNarrowestBar + 3) {
      const std::size_t width = columns - line.size() - 3;
      const std::string filled(static_cast<std::size_t>(share * static_cast<double>(width)), '#');
      line = fmt::format("[{:{}}] {}", filled, width, line);
    }
  }
  return line.substr(0, columns);
}

ProgressBar::ProgressBar(EventLoop& loop, std::optional<std::uint64_t> total)
    : total_(total), redraw_(loop, [this] { draw(); }) {
  draw();
}

ProgressBar::~ProgressBar() {
  draw();
  write_all(STDERR_FILENO, "\n");
}

void ProgressBar::draw() {
  // The last column stays empty, because some terminals wrap on reaching it.
  write_all(STDERR_FILENO,
            "\r" + format_progress(done_, total_, Clock::now() - started_, terminal_columns() - 1));
  redraw_.start(kRedrawInterval);
}

}  // namespace exec_server::client
