#pragma once

#include "http_runner/gather.h"
#include "support/buffer.h"

namespace exec_server {

// One request, as its protocol reads it.
class Inspection {
 public:
  // The body of a 200.
  struct Answer {
    std::string content_type;
    Buffer body;
    bool follows_upload = false;  // for a client that cannot take an answer before its end
  };

  virtual ~Inspection() = default;

  virtual Intent intent() const = 0;
  // Refuses in the protocol's own words. Without an answer, the call fails as denied.
  virtual std::optional<Answer> refuse(const Verdict& verdict, const StageInput& input) const = 0;
  // Starts an allowed hop on `next`. It may watch or filter the response.
  virtual std::unique_ptr<Transfer> start(EventLoop& /*loop*/, Stage& next, const StageInput& input,
                                          Sink& sink) const {
    return next.start(input, sink);
  }
};

// Reads what the requests of one protocol ask for.
class Inspector {
 public:
  virtual ~Inspector() = default;

  virtual Topic topic() const = 0;
  // Whether it is to read the request. One that is not judged, it may want for the audit log.
  virtual bool takes(const Request& request, bool is_judged, HopReport& report) const = 0;
  // How much of a streamed body is gathered for it.
  virtual Appetite appetite(const Request& request) const = 0;
  // It notes what it finds in the hop's report.
  virtual std::unique_ptr<Inspection> inspect(const StageInput& input, bool is_judged) = 0;
};

}  // namespace exec_server
