#pragma once

#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "exec_server/session/accounts.h"
#include "protocol/jsonrpc.h"

namespace exec_server {

// A lower-case UUID, version 4, that cannot be guessed.
std::string random_uuid();

// Session ids, kept for a while after their connection has gone. Nothing else survives it.
class SessionRegistry {
 public:
  static constexpr auto kResumeTime = std::chrono::seconds(80);
  static constexpr std::size_t kMaxDetached = 20'000;

  // With `adopts`, any well-formed id that is not known here can be resumed.
  explicit SessionRegistry(bool adopts) : adopts_(adopts) {}

  std::string create(const Identity& owner);
  std::optional<RpcError> resume(const std::string& id, const Identity& owner, TimePoint now);
  void detach(const std::string& id, TimePoint now);

 private:
  struct Detached {
    std::string id;
    TimePoint expiry;
  };
  struct Entry {
    Identity owner;
    std::optional<std::list<Detached>::iterator> detached;
  };

  void expire(TimePoint now);

  bool adopts_;
  std::mutex mutex_;  // the loops share one registry
  std::unordered_map<std::string, Entry> entries_;
  std::list<Detached> detached_;  // oldest first
};

}  // namespace exec_server
