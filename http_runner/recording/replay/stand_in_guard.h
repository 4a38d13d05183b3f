#pragma once

#include "http_runner/recording/entry.h"

namespace exec_server::recording {

// Keeps what replay has given a client in place of a credential from going to a live origin.
class StandInGuard {
 public:
  void note_served(const Entry& entry);

  // Whether the request depends on one. A cookie that only looked random does not count.
  bool is_needed_by(const Request& request) const;
  // Those cookies are left out of a live request. Nothing if it has none.
  std::optional<Headers> without_cookies(const Headers& headers) const;

 private:
  bool is_in(std::string_view text) const;

  TextSet served_ = TextSet(kShortestMarkedStandIn);
  bool has_served_asterisks_ = false;
};

}  // namespace exec_server::recording
