#pragma once

#include <map>

#include "http_runner/recording/conversation/answer.h"
#include "http_runner/recording/options.h"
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
  Duration silence = std::chrono::seconds(10);  // after which the log says what a piece waits for
  std::multimap<const Answer*, Deferred*> waiting;
  // How far each standing stream goes without waiting, because a call needs a question in it.
  std::map<const Answer*, std::size_t> hurried;
};

// The status that answers this request. A browser's 304 may hold the body of the 200.
int status_to_serve(const Entry& entry, const Request& request);

// Gives `sink` the answer as a live origin would have given it to `caller`.
std::unique_ptr<Transfer> play(Player& player, const Answer& answer, const Conversation& caller,
                               const StageInput& input, Sink& sink);

}  // namespace exec_server::recording
