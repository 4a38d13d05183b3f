#pragma once

#include <list>
#include <map>

#include "http_runner/recording/conversation/answer.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server::recording {

// A client whose `initialize` was replayed holds an MCP session that the server has long forgotten.
// When one of its requests has to be fetched, this opens a live session to stand in for that one.
// It swaps the two ids both ways, so the recorder above it sees only the recorded one.
class LiveSessions final : public Stage {
 public:
  LiveSessions(EventLoop& loop, Log& log, Stage& next) : loop_(loop), log_(log), next_(next) {}

  void add_recorded(const std::vector<Answer>& answers);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  class Visit;

  struct StandIn {
    std::optional<std::string> handshake;  // the `initialize` that opened the recorded session
    std::optional<std::string> live_id;    // empty if the server keeps no sessions
    std::list<Visit*> waiting;             // the first of these is opening it
  };

  EventLoop& loop_;
  Log& log_;
  Stage& next_;
  std::map<std::pair<std::string, std::string>, StandIn> sessions_;  // by host and recorded id
};

}  // namespace exec_server::recording
