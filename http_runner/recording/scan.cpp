#include "http_runner/recording/scan.h"

#include <fmt/ranges.h>

#include "http_runner/recording/har/archive.h"
#include "http_runner/recording/record/redaction.h"
#include "support/file.h"
#include "support/text.h"

namespace exec_server::recording {

std::vector<std::string> scan_recording(const std::string& path, const RedactionRules& rules) {
  const auto text = read_file(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  Archive archive = parse_archive(path, *text, true);
  Redactor redactor(rules);
  redactor.note_environment();
  std::map<std::size_t, Redactor::Labels> found;
  // Twice, since a later entry can show what a value in an earlier one is.
  for (int pass = 0; pass < (redactor.has_late_news() ? 2 : 1); ++pass) {
    for (Entry& entry : archive.entries) {
      found[entry.number].merge(redactor.redact(entry, {}));
    }
  }
  std::vector<std::string> lines;
  const auto describe = [](const Redactor::Labels& labels) {
    return printable(fmt::to_string(fmt::join(labels, ", ")), kKiB);
  };
  for (const auto& [number, labels] : found) {
    if (!labels.empty())
      lines.push_back(
          fmt::format("{}: entry {}: {}", printable(path, kKiB), number, describe(labels)));
  }
  if (!lines.empty()) return lines;

  // Other tools keep more than we read: lists of cookies, comments.
  Entry whole;
  whole.body = Buffer(*text);
  const Redactor::Labels rest = redactor.redact(whole, {});
  if (!rest.empty())
    lines.push_back(
        fmt::format("{}: outside what replay reads: {}", printable(path, kKiB), describe(rest)));
  return lines;
}

}  // namespace exec_server::recording
