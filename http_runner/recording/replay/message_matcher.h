#pragma once

#include <set>

#include "http_runner/recording/replay/playback.h"
#include "support/worker.h"

namespace exec_server::recording {

// Where a replayed WebSocket stands: at the message `index` of an entry.
struct ScriptPlace {
  const RecordedMessage* message() const {
    return index < answer->entry->messages.size() ? &answer->entry->messages[index] : nullptr;
  }

  const Answer* answer = nullptr;
  std::size_t index = 0;
};

// Compares what clients send on replayed WebSockets with the recording, on a thread of its own.
class MessageMatcher {
 public:
  struct Question {
    WebSocketMessage message;
    std::vector<ScriptPlace> places;  // where it may stand, the likeliest first; at least one
    Request request;                  // that opened the socket, without its body
    std::shared_ptr<const policy::Policy> policy;
  };
  struct Verdict {
    std::optional<ScriptPlace> place;
    std::string difference;  // if there is none
    std::string miss;        // the same as a whole message, which has been logged
  };

  MessageMatcher(Player& player, const MatchRules& rules, bool repeats_last);

  // `on_verdict` is called on the loop.
  void match(Question question, std::function<void(const Verdict&)> on_verdict);

  // Sockets to one URL may open in any order, so the first message chooses among their entries.
  // These are the places that such a message may stand at, for a socket that is at `own`.
  std::vector<ScriptPlace> first_places(ScriptPlace own, const Answers& equals) const;
  // Returns false if another socket has taken that entry meanwhile.
  bool claim(const Answer& answer);

  // Waits for the questions that it has, and returns how many messages have missed.
  std::size_t finish();

 private:
  struct Job {
    Question question;
    std::function<void(const Verdict&)> on_verdict;
  };

  bool is_free(const Answer& answer) const;
  Verdict judge(const Question& question);

  Log& log_;
  const MatchRules rules_;
  const bool repeats_last_;
  EventLoop::Poster post_;
  std::set<const Answer*> claimed_;
  std::size_t miss_count_ = 0;
  Worker<Job> worker_;
};

}  // namespace exec_server::recording
