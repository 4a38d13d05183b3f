#pragma once

#include "http_runner/audit/audit_log.h"
#include "http_runner/stage.h"

namespace exec_server {

// Writes one JSON line for each hop, when it ends, and on request another when it begins.
class AuditStage final : public Stage {
 public:
  AuditStage(AuditLog& log, Stage& next) : log_(log), next_(next) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

 private:
  class AuditedTransfer;

  std::string_view timestamp();

  AuditLog& log_;

  Stage& next_;

  // Kept from line to line, since making them anew would cost more than the rest of the line.
  Buffer line_;
  std::string timestamp_;
  std::chrono::system_clock::time_point timestamp_time_;
};

}  // namespace exec_server
