#include "exec_server/session/services.h"

namespace exec_server {

void Services::note_outcome(std::string_view client, const std::optional<Failure>& failure) {
  metrics.count_outcome(failure);
  if (!failure || failure->kind != ErrorKind::overloaded) return;
  const std::uint64_t count = metrics.failed.at(static_cast<std::size_t>(failure->kind));
  if (!is_worth_a_warning(count)) return;
  log.warn("overload stopped a call of {} ({} so far): {}", client, count, failure->message);
}

}  // namespace exec_server
