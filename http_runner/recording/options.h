#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace exec_server::recording {

// What makes a request equal to a recorded one.
struct MatchRules {
  std::string describe() const;  // as flags; equal for equal rules

  bool method = true;
  bool url = true;
  bool port = true;
  bool body = true;
  std::vector<std::string> headers;  // in lower case
  std::vector<std::string> ignored_query;
  std::vector<std::string> ignored_fields;
  std::vector<std::string> ignored_pointers;
};

enum class Timing : std::uint8_t { instant, recorded };

struct RecordingOptions {
  bool has_replay_settings() const {
    return repeats_last || timing.has_value() || fetches_misses.has_value() || fails_on_unused;
  }
  // Nothing can reach the network, so the stages below are not needed.
  bool is_offline() const {
    return record_path.empty() && !replay_paths.empty() && !fetches_misses.value_or(false);
  }

  std::string record_path;
  bool overwrites = false;
  bool needs_confirmation = false;  // of the overwriting, by SIGUSR1
  bool is_stable = false;
  std::vector<std::string> redacted_names;
  std::vector<std::string> replay_paths;
  MatchRules match;
  bool has_match_flags = false;
  bool repeats_last = false;
  std::optional<Timing> timing;
  std::optional<bool> fetches_misses;
  bool fails_on_unused = false;
};

// Throws ConfigError for a flag that would have no effect.
void refuse_idle_flags(const RecordingOptions& options);

}  // namespace exec_server::recording
