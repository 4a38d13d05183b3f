#pragma once

#include <map>
#include <optional>

#include "http_runner/recording/match/rpc_messages.h"

namespace exec_server::recording {

// Bytes to send in place of a part of a recorded body.
struct Substitution {
  std::size_t start = 0;
  std::size_t end = 0;
  std::string text;
};

// The ids and progress tokens that a caller chose, by those that were recorded.
class Renaming {
 public:
  void add(const std::vector<SentCall>& recorded, const std::vector<SentCall>& live);

  // Nothing if the echo stays as it is.
  std::optional<Substitution> apply(const Echo& echo) const;

 private:
  std::map<std::string, std::string> ids_;
  std::map<std::string, std::string> tokens_;  // to an empty one if the caller wants no progress
};

}  // namespace exec_server::recording
