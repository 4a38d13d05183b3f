#include "http_runner/recording/har/body_lines.h"

#include "http_runner/credentials/stand_in.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kLongestWholeLine = 200;

bool is_cut_after(std::string_view before, std::string_view after) {
  if (after.starts_with('\n')) return false;
  if (before.ends_with('\n') || before.ends_with("\\n")) return true;
  const bool is_after_comma = before.ends_with(',') || before.ends_with(", ");
  return is_after_comma &&
         (after.starts_with('"') || after.starts_with('{') || after.starts_with("\\\""));
}

void cut_between_words(std::string_view line, std::vector<std::string_view>& lines) {
  constexpr std::uint64_t kWordsInALine = 12;
  constexpr std::size_t kContext = 8;
  std::size_t start = 0;
  for (std::size_t at = line.find(' ', kContext); at + 1 < line.size() && at < line.size();
       at = line.find(' ', at + 1)) {
    if (line[at - 1] == ' ' ||
        (mix_seed(0, line.substr(at - kContext, kContext)) >> 16U) % kWordsInALine != 0)
      continue;
    lines.push_back(line.substr(start, at + 1 - start));
    start = at + 1;
  }
  lines.push_back(line.substr(start));
}

}  // namespace

std::vector<std::string_view> cut_into_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0, end = 1; end <= text.size(); ++end) {
    const std::string_view line = text.substr(start, end - start);
    if (end < text.size() && !is_cut_after(line, text.substr(end))) continue;
    line.size() > kLongestWholeLine ? cut_between_words(line, lines) : lines.push_back(line);
    start = end;
  }
  return lines;
}

}  // namespace exec_server::recording
