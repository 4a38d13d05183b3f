#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "http_runner/recording/pattern.h"
#include "support/files.h"

namespace exec_server::recording {

// What makes a request equal to a recorded one.
struct MatchRules {
  std::string describe() const;  // as flags; equal for equal rules
  // These take the values of --match and --match-ignore, and return what is wrong with them.
  std::optional<Error> compare_only(std::string_view list);
  std::optional<Error> ignore(const std::string& what);

  bool method = true;
  bool url = true;
  bool port = true;
  bool body = true;
  std::vector<std::string> headers;  // in lower case
  std::vector<std::string> ignored_query;
  std::vector<std::string> ignored_fields;
  std::vector<std::string> ignored_pointers;
  std::vector<Pattern> masks;
};

// What the user adds to the usual credentials, and takes from them.
struct RedactionRules {
  bool is_empty() const { return names.empty() && kept_names.empty() && patterns.empty(); }

  std::vector<std::string> names;
  std::vector<std::string> kept_names;
  std::vector<Pattern> patterns;
  std::map<std::string, std::string> variables;  // a test's, beside our own
};

enum class Timing : std::uint8_t { instant, recorded };

struct RecordingOptions {
  bool has_replay_settings() const {
    return repeats_last || timing.has_value() || fetches_misses.has_value() || fails_on_unused;
  }
  bool has_files() const { return !record_path.empty() || !replay_paths.empty(); }
  bool is_in_use() const { return has_files() || !cassette_folder.empty(); }
  // Nothing can reach the network, so the stages below are not needed.
  bool is_offline() const {
    if (!cassette_folder.empty()) return is_replay_only;
    return record_path.empty() && !replay_paths.empty() && !fetches_misses.value_or(false);
  }

  std::string cassette_folder;  // absolute, with no link in it
  bool is_replay_only = false;  // of the cassettes
  Files files;
  std::string record_path;
  bool overwrites = false;
  bool needs_confirmation = false;  // before the file may change
  bool is_stable = false;
  RedactionRules redaction;
  std::vector<std::string> replay_paths;
  MatchRules match;
  bool has_match_flags = false;
  bool repeats_last = false;
  std::optional<Timing> timing;
  std::optional<bool> fetches_misses;
  bool fails_on_unused = false;
};

// Throws ConfigError for flags that contradict one another, or that have no file to apply to.
void refuse_idle_flags(const RecordingOptions& options);

}  // namespace exec_server::recording
