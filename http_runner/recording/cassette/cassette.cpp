#include "http_runner/recording/cassette/cassette.h"

#include "http_runner/recording/topics.h"
#include "http_runner/relay.h"

namespace exec_server::recording {

// It can outlive its cassette, but what is below it cannot.
class Cassette::Hop final : public Relay {
 public:
  Hop(Cassette& cassette, const StageInput& input, Sink& sink)
      : Relay(sink), cassette_(&cassette), call_(input.call) {
    start_inner(*cassette.front_, input);
    place_ = cassette.hops_.insert(cassette.hops_.end(), this);
  }
  ~Hop() override {
    if (cassette_ != nullptr) cassette_->hops_.erase(place_);
  }

  void cut() {
    Cassette& cassette = *std::exchange(cassette_, nullptr);
    cassette.hops_.erase(place_);
    if (!has_ended_)
      fail(cassette.loop_, call_, {ErrorKind::cancelled, "its cassette was ejected"});
    inner_.reset();
  }

  void on_end(std::optional<Failure> failure) override {
    has_ended_ = true;
    sink_.on_end(std::move(failure));
  }

 private:
  Cassette* cassette_;
  const CallContext& call_;
  std::list<Hop*>::iterator place_;
  bool has_ended_ = false;
};

Cassette::Cassette(EventLoop& loop, Log& log, const RecordingOptions& options, Stage* network,
                   const MakeFront& make_front)
    : loop_(loop),
      server_log_(log),
      records_(!options.record_path.empty()),
      log_([this](LogLevel level, std::string_view topic, std::string_view message) {
        take_note(level, topic, message);
      }),
      tape_(loop, log_, options, network),
      front_(make_front(tape_)) {}

std::unique_ptr<Transfer> Cassette::start(const StageInput& input, Sink& sink) {
  return std::make_unique<Hop>(*this, input, sink);
}

void Cassette::take_note(LogLevel level, std::string_view topic, std::string_view message) {
  constexpr std::size_t kMostOfAKind = 1000;
  // The outcome has these in full.
  if (topic == kUnusedTopic || topic == kSummaryTopic) return;
  const bool is_miss = topic == kMissTopic;
  // A miss is for the test to judge, which may expect it.
  if (level == LogLevel::error && !is_miss) {
    server_log_.error_about(topic, message);
  } else {
    server_log_.warn_about(topic, message);
  }
  if (topic == kHiddenTopic) return;
  const std::lock_guard lock(mutex_);
  std::vector<std::string>& list = is_miss                    ? notes_.misses
                                   : level == LogLevel::error ? notes_.errors
                                                              : notes_.warnings;
  if (list.size() < kMostOfAKind)
    list.emplace_back(is_miss ? message.substr(kMissPrefix.size()) : message);
}

Cassette::Notes Cassette::notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

Cassette::Outcome Cassette::eject(bool saves) {
  while (!hops_.empty()) {
    hops_.front()->cut();
  }
  Outcome outcome{.unused = tape_.describe_unused()};
  if (saves && tape_.settle()) {
    outcome.is_saved = tape_.finish(true) && records_;
  } else {
    tape_.discard();
  }
  outcome.notes = notes();
  return outcome;
}

}  // namespace exec_server::recording
