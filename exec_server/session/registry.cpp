#include "exec_server/session/registry.h"

#include <fmt/core.h>

#include <array>

#include "support/random.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::string_view kUuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

bool is_uuid(std::string_view text) {
  return std::equal(text.begin(), text.end(), kUuidShape.begin(), kUuidShape.end(),
                    [](char c, char shape) {
                      return shape == '-' ? c == '-' : is_digit(c) || (c >= 'a' && c <= 'f');
                    });
}

}  // namespace

std::string random_uuid() {
  std::string bytes = random_bytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  std::string uuid = to_hex(bytes);
  for (std::size_t at = 0; at < kUuidShape.size(); ++at) {
    if (kUuidShape[at] == '-') uuid.insert(at, 1, '-');
  }
  return uuid;
}

std::string SessionRegistry::create(const Identity& owner) {
  const std::lock_guard lock(mutex_);
  return entries_.emplace(random_uuid(), Entry{owner}).first->first;
}

std::optional<RpcError> SessionRegistry::resume(const std::string& id, const Identity& owner,
                                                TimePoint now) {
  const std::lock_guard lock(mutex_);
  expire(now);
  const auto found = entries_.find(id);
  if (found == entries_.end() && adopts_ && is_uuid(id)) {
    entries_.emplace(id, Entry{owner});
    return std::nullopt;
  }
  // Someone else's session looks the same as one that does not exist.
  if (found == entries_.end() || found->second.owner != owner) {
    return RpcError{rpc_code::kInvalidRequest, "unknown session id " + printable(id)};
  }
  auto& detached = found->second.detached;
  if (!detached) {
    return RpcError{rpc_code::kSessionAttached,
                    fmt::format("session {} is already attached to another connection", id)};
  }
  detached_.erase(*detached);
  detached.reset();
  return std::nullopt;
}

void SessionRegistry::detach(const std::string& id, TimePoint now) {
  const std::lock_guard lock(mutex_);
  entries_.at(id).detached = detached_.insert(detached_.end(), {id, now + kResumeTime});
  expire(now);
}

void SessionRegistry::expire(TimePoint now) {
  while (!detached_.empty() &&
         (detached_.front().expiry < now || detached_.size() > kMaxDetached)) {
    entries_.erase(detached_.front().id);
    detached_.pop_front();
  }
}

}  // namespace exec_server
