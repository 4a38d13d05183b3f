#include "http_runner/curl/curl_stage.h"

#include "http_runner/curl/curl_transfer.h"

namespace exec_server {

CurlStage::CurlStage(EventLoop& loop, TrustStore trust, const CurlOptions& options)
    : engine_(std::make_unique<Engine>(loop, std::move(trust), options)) {}

CurlStage::~CurlStage() = default;

std::unique_ptr<Transfer> CurlStage::start(const StageInput& input, Sink& sink) {
  return std::make_unique<CurlTransfer>(*engine_, input, sink);
}

void CurlStage::set_trust(TrustStore trust) { engine_->set_trust(std::move(trust)); }

}  // namespace exec_server
