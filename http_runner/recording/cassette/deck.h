#pragma once

#include "http_runner/recording/cassette/cassette.h"

namespace exec_server::recording {

// The stage of `run --cassettes`: it sends each hop to the cassette that is in. Its methods block
// while they read or write that one's file.
class Deck final : public Stage {
 public:
  // `network` is null if the run is held to replay. Throws ConfigError.
  Deck(EventLoop& loop, Log& log, RecordingOptions options, Stage* network, MakeFront make_front);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  // Each returns the JSON of docs/cassettes.md. A refusal has `error`, and HTTP's `status`.
  std::string insert(const JsonValue& json);
  std::string describe() const;
  std::string eject(bool saves);

  // Ejects a cassette that was left in. Returns false if the run has failed by a cassette.
  bool finish(bool went_well);

 private:
  std::string load(CassetteOrder order);
  Cassette::Outcome take_out(bool saves);

  EventLoop& loop_;
  Log& log_;
  RecordingOptions options_;
  Stage* network_;
  MakeFront make_front_;
  std::unique_ptr<Stage> live_;

  std::optional<CassetteMode> mode_;  // of what is in
  std::string file_;
  std::unique_ptr<Cassette> cassette_;  // unless that is `live`
  bool has_failed_ = false;
};

}  // namespace exec_server::recording
