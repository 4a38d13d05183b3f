#include "http_runner/recording/replay/renaming.h"

namespace exec_server::recording {

void Renaming::add(const std::vector<SentCall>& recorded, const std::vector<SentCall>& live) {
  // A stub that takes any body answers any one call, under the key for all ids.
  if (recorded.empty() && live.size() == 1) ids_[""] = live.front().id;
  for (std::size_t i = 0; i < std::min(recorded.size(), live.size()); ++i) {
    ids_[recorded[i].id] = live[i].id;
    tokens_[recorded[i].progress_token] = live[i].progress_token;
  }
}

std::optional<Substitution> Renaming::apply(const Echo& echo) const {
  if (echo.kind == Echo::Kind::question) return std::nullopt;
  const auto& names = echo.kind == Echo::Kind::progress ? tokens_ : ids_;
  auto found = names.find(echo.value);
  if (found == names.end() && echo.kind == Echo::Kind::reply) found = names.find("");
  if (found == names.end() || found->second == echo.value) return std::nullopt;
  if (!found->second.empty()) return Substitution{echo.start, echo.end, found->second};
  // The recorded token may by now be that of another call.
  if (echo.event_end == 0) return std::nullopt;
  return Substitution{echo.event_start, echo.event_end, ""};
}

}  // namespace exec_server::recording
