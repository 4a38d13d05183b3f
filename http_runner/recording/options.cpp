#include "http_runner/recording/options.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "support/result.h"

namespace exec_server::recording {

std::string MatchRules::describe() const {
  std::set<std::string> words;
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      words.insert(std::string(flag) + value);
    }
  };
  add("--match-ignore query:", ignored_query);
  add("--match-ignore form:", ignored_fields);
  add("--match-ignore ", ignored_pointers);
  for (const Pattern& mask : masks) {
    words.insert("--match-mask " + mask.text());
  }
  if (!port) words.insert("--match-ignore port");
  std::string compared =
      fmt::format("{}{}{}", method ? ",method" : "", url ? ",url" : "", body ? ",body" : "");
  for (const std::string& header : std::set(headers.begin(), headers.end())) {
    compared += ",header:" + header;
  }
  words.insert("--match" + compared.replace(0, 1, " "));
  return fmt::format("{}", fmt::join(words, " "));
}

void refuse_idle_flags(const RecordingOptions& options) {
  // Beside either, all are taken, so that one list of flags serves for both.
  if (options.record_path.empty() && options.replay_paths.empty() &&
      (!options.redaction.is_empty() || options.overwrites || options.is_stable ||
       options.has_replay_settings() || options.has_match_flags)) {
    throw ConfigError("the flags for recordings need --record or --replay");
  }
  if (options.needs_confirmation && !options.overwrites) {
    throw ConfigError("--record-confirm needs --record-overwrite");
  }
  if (!options.record_path.empty() && !options.replay_paths.empty() && options.fetches_misses) {
    throw ConfigError(
        "--replay-miss cannot stand beside --record, which fetches and records each miss");
  }
  for (const std::string& path : options.replay_paths) {
    if (std::error_code error;
        options.overwrites && std::filesystem::equivalent(path, options.record_path, error)) {
      throw ConfigError(fmt::format(
          "--record-overwrite would lose the entries that --replay takes from {}", path));
    }
  }
}

}  // namespace exec_server::recording
