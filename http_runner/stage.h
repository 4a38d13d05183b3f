#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/failure.h"
#include "protocol/ip_address.h"
#include "protocol/request.h"
#include "support/clock.h"

// A request passes down a chain of stages, and its response comes back up through their sinks.
namespace exec_server {

struct ProxySettings;
namespace policy {
class Policy;
}

// Judges an address before it is dialled, and again before each use of a connection to it.
// It is not asked about a proxy's address.
class AddressGuard {
 public:
  virtual std::optional<Failure> refuse(const IpAddress& address) = 0;

 protected:
  ~AddressGuard() = default;
};

enum class Decision : std::uint8_t { allowed, denied, would_deny };

// What the stages tell each other about a hop. The redirect stage starts each hop afresh, except
// for `was_sent`.
struct Hop {
  // From the redirect stage: where the hop goes, unless it is the first.
  const Url* redirected_to = nullptr;

  // From the policy stage. The pointers are good while its transfer lives.
  std::shared_ptr<const policy::Policy> policy;
  AddressGuard* address_guard = nullptr;
  const ProxySettings* proxies = nullptr;  // null: connect directly
  Decision decision = Decision::allowed;
  std::string rule;  // the operator's name for the rule that decided; empty if none did

  // From the secret stage: the names of those it added.
  std::vector<std::string> secrets;

  // From the stage that answers.
  std::optional<IpAddress> address;  // the last one dialled or refused; a proxy's, if there is one
  bool was_sent = false;             // the origin may have seen the request
  TimePoint last_heard;              // when the origin last sent anything
};

// Receives a response: a head, any number of pieces, and one end. A failure may come in place of
// the head. From inside any of these a sink may pause, resume or cancel its transfer and start
// others, but it may destroy the transfer only from on_end().
class Sink {
 public:
  virtual void on_head(ResponseHead head) = 0;
  virtual void on_data(std::string_view bytes) = 0;  // never empty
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

  // Never calls the sink before it returns. All three arguments outlive the transfer.
  virtual std::unique_ptr<Transfer> start(const Request& request, Hop& hop, Sink& sink) = 0;
};

}  // namespace exec_server
