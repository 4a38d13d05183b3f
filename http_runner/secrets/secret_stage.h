#pragma once

#include <map>

#include "http_runner/secrets/scrubber.h"
#include "http_runner/secrets/secret_refresher.h"
#include "http_runner/stage.h"

namespace exec_server {

// Adds the secrets that the hop's policy gives it, and scrubs them from its response.
class SecretStage final : public Stage {
 public:
  SecretStage(EventLoop& loop, Log& log, Stage& next, SecretRefresher::Network network)
      : loop_(loop), next_(next), refresher_(loop, log, std::move(network)) {}

  SecretRefresher& refresher() { return refresher_; }

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  class Carrier;
  using Values = std::vector<std::shared_ptr<const SecretValue>>;

  const Scrubber& scrubber_for(const Values& values);

  EventLoop& loop_;
  Stage& next_;
  SecretRefresher refresher_;
  std::map<Values, Scrubber> scrubbers_;  // making one costs more than a small request
};

}  // namespace exec_server
