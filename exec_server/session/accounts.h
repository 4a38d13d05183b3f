#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "exec_server/session/limits.h"
#include "exec_server/session/quota.h"
#include "protocol/failure.h"

namespace exec_server {

struct Identity {
  bool operator==(const Identity&) const = default;

  std::string name = "anonymous";
  // A JWT's subject stands for one client. The other names stand for everybody.
  bool is_individual = false;
};

// Scarce things, counted for the whole server, for one identity or for one connection.
struct Resources {
  Quota memory;
  Quota descriptors;
  Quota sessions;
};

class Accounts;

// What one connection holds. It must outlive every lease on it.
class Account {
 public:
  const Identity& identity() const { return client_->identity; }
  Quota& memory() { return memory_; }
  Quota& descriptors() { return descriptors_; }

  // Counts a request against --rate-limit, or refuses it.
  std::optional<Failure> take_request();
  // Names the limit that left no room.
  Failure out_of_memory() const;

 private:
  friend class Accounts;

  // What all the connections of one identity share.
  struct Client {
    Identity identity;
    Resources share;
    TimePoint paid_until;  // how far ahead of the rate limit its requests have run
  };

  Account(const Limits& limits, std::shared_ptr<Client> client, Resources& parent);

  const Limits& limits_;
  std::shared_ptr<Client> client_;
  Quota memory_;
  Quota descriptors_;
  Lease session_;
};

// Shares the server's resources out among identities and their connections.
class Accounts {
 public:
  Accounts(const Limits& limits, std::size_t descriptors);

  Result<std::shared_ptr<Account>, Failure> open(const Identity& identity);

  Resources& whole() { return whole_; }

 private:
  void forget_idle_clients();

  const Limits& limits_;
  Resources whole_;
  std::unordered_map<std::string, std::shared_ptr<Account::Client>> clients_;
  std::size_t forget_at_ = 0;
};

}  // namespace exec_server
