#pragma once

#include "client/session/client_session.h"
#include "door/door_route.h"
#include "door/lingering_calls.h"
#include "door/request_list.h"
#include "net/listener.h"
#include "net/memory_trimmer.h"
#include "support/log.h"

namespace exec_server::client {

// One for each request, when its response begins or it fails before that.
struct DoorEvent {
  std::string method;  // CONNECT for a tunnel
  const Url& url;
  bool is_upgrade = false;
  int status = 0;                            // the origin's, if it answered
  const Error* error = nullptr;              // otherwise
  const Headers* request_headers = nullptr;  // null for a tunnel
  std::string_view refusal;       // its cause, if the policy answered in the origin's place
  std::string_view request_body;  // as far as DoorOptions keeps it
  bool needs_tunnel = false;      // there was no request, because the tool does not speak HTTP/1
};

struct DoorOptions {
  std::string name = "proxy";  // in messages
  std::optional<std::chrono::milliseconds> timeout;
  std::optional<std::chrono::milliseconds> idle_timeout;
  std::size_t max_connections = 1000;
  std::string limit_name = "--max-connections";  // in messages
  std::function<void(const DoorEvent&)> on_event;
  std::size_t kept_json_size = 0;  // of a request's body, for its event
  bool logs_refusals = true;       // what a tool cannot be told is logged in any case
  bool logs_misses = true;         // a private server does so itself
  bool hangs_up = false;           // on a failure of the network, in place of a 502 or 504
  bool lists_requests = false;
  bool offers_json = true;  // for the body of a refusal
};

// Where a tool that knows of no proxy was heading. The host is as in Url::host, or empty. It is
// used if the tool names none itself.
struct CaughtAddress {
  std::string host;
  std::uint16_t port = 0;
};

// HTTP from tools in, calls to the server out. Destroying it cuts what is under way. Routes and
// authorities must outlive it.
class Door {
 public:
  using Locate = std::function<CaughtAddress(const TcpEndpoint& dialled)>;

  // A tool's connection, in one of its forms. One that turns into another keeps that inside it.
  class Visit {
   public:
    virtual ~Visit() = default;
  };
  struct Refusal {
    int status = 0;
    Error error;
  };
  // What each form is given.
  struct Arrival {
    std::unique_ptr<Wire> wire;
    std::function<void()> on_closed;  // destroys the outermost form
    std::optional<Refusal> refusal;   // answers the first request, which is then the last
  };

  Door(EventLoop& loop, ClientSession& session, Log& log, DoorOptions options);

  void listen(UniqueFd listening, const DoorRoute& route);
  void listen_caught(UniqueFd listening, CertificateAuthority& authority, Locate locate);

  LingeringCalls& lingering() { return lingering_; }
  RequestList& requests() { return requests_; }

 private:
  friend class OriginConnection;
  friend class RawRelay;
  friend class ToolConnection;

  template <typename Form, typename... Arguments>
  void admit(UniqueFd socket, bool is_last_resort, Arguments&&... arguments);
  Request with_limits(Request request) const;
  void report(const DoorEvent& event);
  void report_need_of_tunnel(const Url& origin);

  EventLoop& loop_;
  ClientSession& session_;
  Log& log_;
  DoorOptions options_;
  MemoryTrimmer trimmer_;
  LingeringCalls lingering_;
  RequestList requests_;
  std::list<std::unique_ptr<Visit>> visits_;
  std::list<Listener> listeners_;
};

}  // namespace exec_server::client
