#pragma once

#include <functional>

#include "http_runner/intent.h"
#include "protocol/request.h"

namespace exec_server {

// What a person can add to the policy.
struct Grant {
  bool operator==(const Grant&) const = default;

  std::string block;                  // an [[allow]] block, as they are shown it
  std::vector<std::string> lifts;     // the texts of the ask rules that yield to it
  std::vector<std::string> asked_by;  // their labels
};

// A hop, as it is shown to a person.
struct HopView {
  std::string client;
  std::string method;
  std::string url;   // with its query, but without credentials
  std::string host;  // and port
  RequestKind kind = RequestKind::ordinary;
  std::vector<Act> acts;
  bool has_unseen_body = false;  // so no other hop is known to be equal to it
};

enum class Ruling : std::uint8_t { once, run, no, timeout, unwatched, too_many };

constexpr std::string_view to_string(Ruling ruling) {
  constexpr std::array<std::string_view, 6> kNames = {"once",    "run",       "no",
                                                      "timeout", "unwatched", "too_many"};
  return kNames.at(static_cast<std::size_t>(ruling));
}

// Whoever watches the server, and answers its questions. Any thread may call it.
class Operator {
 public:
  using Ticket = std::uint64_t;
  // `by` is who answered, if somebody did.
  using OnRuling = std::function<void(Ruling ruling, const std::string& by)>;

  virtual bool is_watching() const = 0;
  // `on_ruling` is called once, later and on any thread, unless the question is withdrawn in time.
  virtual Ticket ask(HopView hop, Grant grant, OnRuling on_ruling) = 0;
  virtual void withdraw(Ticket ticket) = 0;

  // `status` is 0 if there is no response, and `error` then names the kind.
  virtual void note_outcome(HopView hop, int status, std::string_view error) = 0;
  // Of a denial that `grant` would lift, whether or not anyone is watching.
  virtual void note_denial(HopView hop, Grant grant) = 0;

 protected:
  ~Operator() = default;
};

}  // namespace exec_server
