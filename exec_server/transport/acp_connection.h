#pragma once

#include <map>

#include "exec_server/session/session.h"
#include "exec_server/transport/acp_lane.h"
#include "exec_server/transport/connections.h"

namespace exec_server {

// A session over /acp. It has no socket of its own: POSTs bring its messages, and GETs read its
// lanes. The lane with the empty name is the connection's.
class AcpConnection final : public Connection, AcpLane::Owner {
 public:
  using Directory = std::unordered_map<std::string, AcpConnection*>;

  AcpConnection(Services& services, Connections& connections, Directory& directory,
                std::shared_ptr<Account> account);
  ~AcpConnection() override;

  // Returns the answer. If it is not a success, is_open() stays false.
  Buffer initialize(const Message& message);
  std::optional<Rejection> post(const Message& message, const std::string& lane_name);
  Result<AcpLane*, Rejection> lane(const std::string& name);
  // Ends what is in flight with `reason`. The connection is unknown from now on, and soon gone.
  void close(const Failure& reason);

  bool is_open() const { return session_.has_started(); }
  const std::string& id() const { return id_; }
  const std::shared_ptr<Account>& account() const { return account_; }

  void begin_drain() override { tidy_up_.schedule(); }
  void shut_down() override { close(shutting_down()); }
  bool is_working() const override { return true; }

 private:
  void on_reader_lost(AcpLane& lane) override;
  void on_lane_sent() override;
  void expire_if_unread();
  void tidy_up();

  Services& services_;
  Connections& connections_;
  Directory& directory_;
  std::shared_ptr<Account> account_;
  std::string id_;
  bool is_closed_ = false;
  std::map<std::string, AcpLane> lanes_;
  Timer expiry_;
  Deferred tidy_up_;
  Session session_;
};

}  // namespace exec_server
