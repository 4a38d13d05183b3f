#pragma once

#include <list>

#include "http_runner/recording/cassette/order.h"
#include "http_runner/recording/tape.h"

namespace exec_server::recording {

// Makes the stages that stand between the policy and `next`.
using MakeFront = std::function<std::unique_ptr<Stage>(Stage& next)>;

// One test's recording, from its insertion to its ejection.
class Cassette final : public Stage {
 public:
  // What has happened so far.
  struct Notes {
    std::vector<std::string> misses;
    std::vector<std::string> warnings;
    std::vector<std::string> errors;
  };
  struct Outcome {
    Notes notes;
    std::vector<std::string> unused;
    bool is_saved = false;
  };

  // `options` name the file. What it has to say also goes to `log`. Throws ConfigError.
  Cassette(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* network,
           const MakeFront& make_front);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  Notes notes() const;
  // Cuts the hops that are under way. The file is left as it was after a miss, too.
  Outcome eject(bool saves);

 private:
  class Hop;

  void take_note(LogLevel level, std::string_view topic, std::string_view message);

  EventLoop& loop_;
  Log& server_log_;
  const bool records_;
  mutable std::mutex mutex_;  // the recorder and the matcher have threads of their own
  Notes notes_;
  Log log_;
  Tape tape_;
  std::unique_ptr<Stage> front_;
  std::list<Hop*> hops_;
};

}  // namespace exec_server::recording
