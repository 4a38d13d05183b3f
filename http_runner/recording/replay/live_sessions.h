#pragma once

#include <list>
#include <map>

#include "http_runner/recording/match/answer.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server::recording {

// A client whose `initialize` was replayed holds an MCP session that the server has long forgotten.
// When one of its requests has to be fetched, this opens a live session to stand in for that one.
// It swaps the two ids both ways, so the recorder above it sees only the recorded one.
class LiveSessions final : public Stage {
 public:
  LiveSessions(EventLoop& loop, Log& log, Stage& next) : loop_(loop), log_(log), next_(next) {}

  // `answers` outlive all transfers.
  void add_recorded(const std::vector<Answer>& answers);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  // Whether a request of the same session is under way in a live one.
  bool is_busy_with_session_of(const Request& request) const;
  std::size_t refusals() const { return refusals_; }

 private:
  class Visit;

  struct StandIn {
    const Entry* handshake = nullptr;    // the `initialize` that opened the recorded session
    std::optional<std::string> live_id;  // empty if the server keeps no sessions
    std::list<Visit*> waiting;           // the first of these is opening it
    std::size_t visits = 0;
  };

  EventLoop& loop_;
  Log& log_;
  Stage& next_;
  std::map<std::pair<std::string, std::string>, StandIn> sessions_;  // by host and recorded id
  std::size_t refusals_ = 0;
};

}  // namespace exec_server::recording
