#pragma once

#include <memory>

#include "http_runner/recording/record/destination.h"
#include "http_runner/recording/record/redaction.h"
#include "http_runner/recording/record/spool.h"
#include "support/worker.h"

namespace exec_server::policy {
class Policy;
}

namespace exec_server::recording {

// A hop that has ended. The entry's bodies are the tails of those that were spooled.
struct CapturedHop {
  Entry entry;
  std::shared_ptr<SpooledBody> request_start;
  std::shared_ptr<SpooledBody> response_start;
  std::shared_ptr<const policy::Policy> policy;
  std::vector<std::size_t> message_sizes;  // of a WebSocket, whose body holds their data
};

// Redacts entries and writes them, on a thread of its own. It takes all that it is given, so its
// user must hold back while is_behind().
class Recorder {
 public:
  // `after_work` is called on that thread. Throws ConfigError.
  Recorder(Log& log, const RecordingOptions& options, std::size_t max_queued_bytes,
           std::function<void()> after_work);

  std::uint64_t last_order() const { return destination_.first_order(); }
  bool is_behind() const { return worker_.is_full(); }

  // With no bytes, the body is discarded.
  void spool(std::shared_ptr<SpooledBody> body, Buffer bytes);
  // For the head of a long response, whose credentials may be used before it ends.
  void note_credentials(const Headers& headers);
  void add(CapturedHop hop);

  // Writes what is queued. Returns whether everything is in the file.
  bool finish(bool has_all_else_gone_well);
  void discard();  // as in Destination

 private:
  struct Job {
    std::shared_ptr<SpooledBody> body;
    Buffer bytes;
    Headers headers;
    std::unique_ptr<CapturedHop> hop;
  };

  void work_on(Job& job);
  void restore_bodies(CapturedHop& hop);
  void flush();
  void report_loss(std::size_t count, std::string_view cause);

  Log& log_;
  const std::string path_;
  Destination destination_;
  Spool spool_;
  Redactor redactor_;
  Redactor::Labels hidden_;
  std::size_t losses_ = 0;
  bool has_response_ = false;

  // The entries of the next write.
  Buffer batch_;
  std::size_t batch_count_ = 0;

  Worker<Job> worker_;
};

}  // namespace exec_server::recording
