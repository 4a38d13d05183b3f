#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "exec_server/session/limits.h"
#include "http_runner/shortage.h"
#include "protocol/failure.h"
#include "support/quota.h"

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
  Quota sockets;
};

// What all the connections of one identity share.
struct ClientShare {
  ClientShare(Identity client, const Limits& limits, Resources& whole);

  Identity identity;
  Resources resources;
  std::atomic<TimePoint> paid_until{};  // how far ahead of the rate limit its requests have run
};

// A client's socket, counted for the whole server and, once that is known, for an individual.
struct SocketClaim {
  SocketClaim(Resources& resources, std::shared_ptr<ClientShare> individual)
      : owner(std::move(individual)),
        count(resources.sockets, 1),
        descriptor(resources.descriptors, 1) {}

  std::shared_ptr<ClientShare> owner;
  Lease count;
  Lease descriptor;
};

// Counts a message that is still arriving. One that is small, also beside what its connection
// holds, is never refused: it may be the cancel that frees the memory, or a delta that fails only
// its call.
inline bool try_hold_inbound(Lease& lease, std::size_t size) {
  const std::size_t held = lease.quota().used() - lease.amount();
  if (size > std::clamp(held / 8, 16 * kKiB, 2 * kMiB)) return lease.try_resize(size);
  lease.resize(size);
  return true;
}

class Accounts;

// What one connection holds. It must outlive every lease on it.
class Account {
 public:
  const Identity& identity() const { return client_->identity; }
  Quota& memory() { return memory_; }
  Quota& descriptors() { return descriptors_; }

  // Counts a request against --rate-limit, or refuses it.
  std::optional<Failure> take_request();
  Failure out_of_memory() const { return exec_server::out_of_memory(memory_); }

 private:
  friend class Accounts;

  Account(const Limits& limits, std::shared_ptr<ClientShare> client, Resources& parent);

  const Limits& limits_;
  std::shared_ptr<ClientShare> client_;
  Quota memory_;
  Quota descriptors_;
  Lease session_;
};

// Shares the server's resources out among identities and their connections, on all loops.
class Accounts {
 public:
  // A `label` is the name of whoever has none of their own.
  Accounts(const Limits& limits, std::size_t descriptors, std::string label = "");

  Result<std::shared_ptr<Account>, Failure> open(const Identity& identity);

  // Why `resources` can have no further socket, if so.
  std::optional<Failure> why_no_socket(const Resources& resources) const;
  // Moves the claim to `identity`'s share, unless that is full.
  std::optional<Failure> attribute(std::unique_ptr<SocketClaim>& claim, const Identity& identity);

  Resources& whole() { return whole_; }

 private:
  const std::shared_ptr<ClientShare>& share_of(const Identity& identity);
  Failure out_of_connections(bool is_individual) const;
  void forget_idle_clients();

  const Limits& limits_;
  std::string label_;
  Resources whole_;
  std::mutex mutex_;  // for the rest
  std::unordered_map<std::string, std::shared_ptr<ClientShare>> clients_;
  std::size_t forget_at_ = 0;
};

}  // namespace exec_server
