#pragma once

#include "http_runner/stage.h"
#include "net/event_loop.h"
#include "support/buffer.h"

namespace exec_server {

// One request, as its protocol reads it.
class Inspection {
 public:
  // The body of a 200.
  struct Answer {
    std::string content_type;
    Buffer body;
  };

  virtual ~Inspection() = default;

  virtual Intent intent() const = 0;
  // A refusal in the protocol's own words. Without one, the call fails as denied.
  virtual std::optional<Answer> write_refusal(const Verdict& verdict) const = 0;
  // Starts an allowed hop on `next`, and takes out of its response what the judge would not allow.
  virtual std::unique_ptr<Transfer> start(EventLoop& loop, Stage& next, const StageInput& input,
                                          Sink& sink) const = 0;
};

// Reads what the requests of one protocol ask for.
class Inspector {
 public:
  virtual ~Inspector() = default;

  virtual Topic topic() const = 0;
  // The most of a streamed body that is gathered for it.
  virtual std::size_t body_limit() const = 0;
  // Whether it is to read the request. One that is not judged, it may want for the audit log.
  virtual bool takes(const Request& request, bool is_judged, HopReport& report) const = 0;
  // It notes what it finds in `report`.
  virtual std::unique_ptr<Inspection> inspect(const Request& request, bool is_judged,
                                              HopReport& report) = 0;
};

}  // namespace exec_server
