#pragma once

#include <unordered_set>

#include "exec_server/session/accounts.h"
#include "exec_server/session/metrics.h"
#include "exec_server/session/registry.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/json/reader.h"
#include "support/log.h"

namespace exec_server {

class Session;
namespace recording {
class Deck;
}

inline Failure shutting_down() { return {ErrorKind::shutdown, "the server is shutting down"}; }

// What the sessions of one loop share. It outlives them.
struct Services {
  // Counts how a call ended, and warns of overload.
  void note_outcome(std::string_view client, const std::optional<Failure>& failure);

  EventLoop& loop;
  Log& log;
  const Limits& limits;
  Stage& runner;
  Accounts& accounts;  // these three are the whole server's
  SessionRegistry& registry;
  Metrics& metrics;
  JsonReader json;
  std::function<void()> on_activity;             // memory may have been freed
  std::shared_ptr<const policy::Policy> policy;  // the one in force
  std::vector<Url> replayed_origins;
  recording::Deck* deck = nullptr;  // only in the private server of `run --cassettes`
  std::unordered_set<Session*> sessions;

  bool refuses_requests = false;  // in the second half of a drain
};

}  // namespace exec_server
