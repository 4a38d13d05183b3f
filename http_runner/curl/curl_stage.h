#pragma once

#include "http_runner/curl/curl_options.h"
#include "http_runner/curl/trust_store.h"
#include "http_runner/stage.h"
#include "net/event_loop.h"

namespace exec_server {

class Engine;

// The end of the chain: sends one hop over the network, and follows no redirect.
class CurlStage final : public Stage {
 public:
  // Throws ConfigError.
  CurlStage(EventLoop& loop, TrustStore trust, const CurlOptions& options);
  ~CurlStage() override;

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  void set_trust(TrustStore trust);  // for hops that start from now on

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace exec_server
