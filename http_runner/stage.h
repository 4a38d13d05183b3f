#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http_runner/judge.h"
#include "protocol/request.h"
#include "support/boundary.h"
#include "support/clock.h"
#include "support/quota.h"
#include "support/rare.h"

// A request passes down a chain of stages, and its response comes back up through their sinks.
namespace exec_server {

struct Proxy;
struct Secret;
namespace policy {
class Policy;
}

// Whom a call is for. The session writes it once.
struct CallContext {
  // Runs `work`, and ends this call alone if it throws. Returns whether it ran to its end.
  template <typename Work>
  bool run(Work&& work) const {
    const std::optional<Error> exception = contain(work);
    if (exception) on_exception(*exception);
    return !exception;
  }
  // The same for later. Each task that a stage gives to the loop is wrapped so.
  template <typename Work>
  auto guarded(Work work) const {
    return [this, work] { run(work); };
  }

  std::string_view client;  // the identity that asked
  std::string_view session;
  std::string_view asker;  // whose share of name lookups it uses
  Quota& memory;           // pays for whatever a stage holds for the call
  Quota& descriptors;
  std::function<void(const Error&)> on_exception;
  // While a person is being asked, the call's deadlines do not run.
  std::function<void(bool)> set_waiting = [](bool /*is_waiting*/) {};
};

// A secret for one hop: its header is `prefix`, then its value.
struct SecretUse {
  const Secret* secret;
  std::string_view prefix;
  bool names_host = false;  // with no wildcard
};

// How a hop goes out. The policy stage writes it for the stages below.
struct Route {
  std::shared_ptr<const policy::Policy> policy;
  Judge* judge = nullptr;
  const Proxy* proxy = nullptr;  // null: connect directly
  std::vector<SecretUse> secrets;
};

// What became of a hop, for those who keep records (the logs, the metrics and a recording) and for
// the call's deadlines. Each field has one writer, and no stage decides anything from it.
struct HopReport {
  // From the redirect stage, unless this is the first hop.
  const Url* redirected_to = nullptr;
  std::unique_ptr<HopReport> previous;

  // From the policy stage.
  Decision decision = Decision::allowed;
  std::string rule;  // the operator's name for the rule that decided; empty if none did
  struct Answer {
    std::string_view ruling;
    std::string by;
  };
  Rare<Answer> answer;  // to its last question

  // From the inspectors. A batch has several names, with commas between them.
  bool is_mcp_audited = false;
  bool has_mcp_replies = false;  // to all its calls, so a client that leaves now has lost nothing
  std::string mcp_method;
  std::string mcp_tool;
  std::string_view mcp_outcome;
  std::vector<std::string> git_refs;

  // From the secret stage: the names of those it added.
  std::vector<std::string> secrets;

  // From the stage that answers.
  std::optional<IpAddress> address;  // the last one dialled or refused; a proxy's, if there is one
  std::optional<TimePoint> connecting_since;
  bool was_sent = false;         // the origin may have seen the request
  std::uint64_t sent_bytes = 0;  // of its body
  TimePoint last_heard;          // when the origin last sent anything
};

// What a stage is given for a hop. All four outlive its transfer.
struct StageInput {
  StageInput with(const Request& other) const { return {other, call, route, report}; }
  StageInput with(const Route& other) const { return {request, call, other, report}; }

  const Request& request;
  const CallContext& call;
  const Route& route;
  HopReport& report;
};

// Receives a response: a head, any number of pieces, and one end. A failure may come in place of
// the head. From inside any of these a sink may pause, resume or cancel its transfer and start
// others, but it may destroy the transfer only from on_end().
class Sink {
 public:
  virtual void on_head(ResponseHead head) = 0;
  virtual void on_data(std::string_view bytes) = 0;  // never empty
  // In an upgrade or a tunnel: the origin has closed its half. The end comes when both are closed.
  virtual void on_eof() {}
  virtual void on_end(std::optional<Failure> failure) = 0;

 protected:
  ~Sink() = default;
};

// A request under way. None of these calls the sink, and all are harmless after the end.
// Destroying a transfer that has neither ended nor been cancelled means that its client has left.
class Transfer {
 public:
  virtual ~Transfer() = default;

  // Asks for no more data. A bounded amount that was on its way may still come, and so may the end.
  virtual void pause() = 0;
  virtual void resume() = 0;
  // Stops the work, and the sink hears nothing more. `reason` is for the stages that keep records.
  virtual void cancel(const Failure& reason) = 0;
};

class Stage {
 public:
  virtual ~Stage() = default;

  // Never calls the sink before it returns.
  virtual std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) = 0;
};

}  // namespace exec_server
