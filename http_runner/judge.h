#pragma once

#include <functional>
#include <memory>

#include "http_runner/intent.h"
#include "protocol/failure.h"
#include "protocol/ip_address.h"
#include "protocol/url.h"

namespace exec_server {

enum class Decision : std::uint8_t { allowed, denied, would_deny };

// The policy's answer to one question about a hop.
struct Verdict {
  // Nothing if the hop may go on.
  std::optional<Failure> denial() const {
    if (decision != Decision::denied) return std::nullopt;
    return Failure{.kind = ErrorKind::denied, .message = reason, .allow_flag = allow_flag};
  }

  Decision decision = Decision::allowed;
  std::string reason;      // unless it is allowed: what stood in the way, and what would lift it
  std::string cause;       // only what stood in the way
  std::string allow_flag;  // that would lift it, if one would
};

enum class AddressUse : std::uint8_t { dial, send };

// Answers what the stages below the policy find out about one hop. It outlives their transfers.
class Judge {
 public:
  // Before an address is dialled, and before each use of a connection to it. Not for a proxy's.
  virtual Verdict judge_address(const IpAddress& address, AddressUse use) = 0;

  // Whether the hop may go on only once its intent has been judged.
  virtual bool cares_about(Topic topic) const = 0;
  // It answers at once or later, but not once the hop has ended or been cancelled.
  virtual void judge_intent(Intent intent, std::function<void(const Verdict&)> on_verdict) = 0;

  // For taking out of a response what could not be asked for. Report mode takes out nothing.
  virtual bool is_enforcing() const = 0;
  virtual bool lists_tool(std::string_view tool) const = 0;
  virtual ArgumentNeeds argument_needs(std::string_view tool) const = 0;

  // For MCP's old transport. The first has this hop's rules cover the URL that its stream names,
  // whose refusals go to `send` while the result lives. The second is that `send`, for such a URL.
  using SendEvent = std::function<void(std::string event)>;
  virtual std::shared_ptr<void> cover_endpoint(const Url& url, SendEvent send) = 0;
  virtual SendEvent stream_for_replies() const = 0;

 protected:
  ~Judge() = default;
};

}  // namespace exec_server
