#pragma once

#include <map>

#include "http_runner/recording/match/catalog.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/log.h"

namespace exec_server::recording {

// What the playbacks of one server share.
struct Player {
  // Lets those go on that wait for this answer's request.
  void announce(const Answer& answer);

  EventLoop& loop;
  Log& log;
  Timing timing = Timing::instant;
  Duration patience = std::chrono::seconds(5);  // with a request that a piece waits for
  std::multimap<const Answer*, Deferred*> waiting;
};

// Gives `sink` the answer as a live origin would have.
std::unique_ptr<Transfer> play(Player& player, const Answer& answer, const StageInput& input,
                               Sink& sink);

}  // namespace exec_server::recording
