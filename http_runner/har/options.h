#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace exec_server {
class Flags;
}

namespace exec_server::har {

// What makes a request equal to a recorded one.
struct MatchRules {
  bool method = true;
  bool url = true;
  bool port = true;
  bool body = true;
  std::vector<std::string> headers;  // in lower case
  std::vector<std::string> ignored_query;
  std::vector<std::string> ignored_pointers;
};

enum class Timing : std::uint8_t { instant, recorded };

struct Options {
  bool is_enabled() const { return !record_path.empty() || !replay_paths.empty(); }
  // Nothing can reach the network, so the stages below are not needed.
  bool is_offline() const { return record_path.empty() && !replay_paths.empty(); }

  std::string record_path;
  std::vector<std::string> redacted_names;
  std::vector<std::string> replay_paths;
  MatchRules match;
  bool repeats_last = false;
  Timing timing = Timing::instant;
};

void add_flags(Flags& flags, Options& options);

}  // namespace exec_server::har
