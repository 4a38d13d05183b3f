#include "exec_server/session/accounts.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

Quota three_quarters(Quota& whole) { return Quota(whole.limit() - whole.limit() / 4, &whole); }

}  // namespace

ClientShare::ClientShare(Identity client, const Limits& limits, Resources& whole)
    : identity(std::move(client)),
      resources{Quota(limits.memory_share(), &whole.memory), three_quarters(whole.descriptors),
                three_quarters(whole.sessions), three_quarters(whole.sockets)} {}

Account::Account(const Limits& limits, std::shared_ptr<ClientShare> client, Resources& parent)
    : limits_(limits),
      client_(std::move(client)),
      memory_(limits.memory_share(), &parent.memory),
      descriptors_(client_->resources.descriptors.limit(), &parent.descriptors),
      session_(parent.sessions, 1) {}

std::optional<Failure> Account::take_request() {
  const double rate = limits_.requests_per_second;
  if (rate == 0) return std::nullopt;
  // A burst of one second's requests is allowed, and always of one request.
  const auto cost = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(1 / rate));
  const Duration allowance = std::max<Duration>(std::chrono::seconds(1), cost);
  const TimePoint now = Clock::now();
  TimePoint before = client_->paid_until;
  TimePoint paid_until;
  while ((paid_until = std::max(before, now) + cost) <= now + allowance) {
    if (client_->paid_until.compare_exchange_weak(before, paid_until)) return std::nullopt;
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(paid_until - now - allowance);
  return Failure{.kind = ErrorKind::overloaded,
                 .message = fmt::format("this client is over --rate-limit ({:g}/s)", rate),
                 .retry_after_ms = static_cast<std::uint64_t>(wait.count())};
}

Accounts::Accounts(const Limits& limits, std::size_t descriptors, std::string label)
    : limits_(limits),
      label_(std::move(label)),
      whole_{Quota(limits.max_memory), Quota(descriptors), Quota(limits.max_connections),
             Quota(limits.max_connections)} {}

const std::shared_ptr<ClientShare>& Accounts::share_of(const Identity& identity) {
  if (clients_.size() >= forget_at_) forget_idle_clients();
  std::shared_ptr<ClientShare>& client = clients_[identity.name];
  const bool is_labelled = !label_.empty() && !identity.is_individual;
  if (!client)
    client =
        std::make_shared<ClientShare>(is_labelled ? Identity{label_} : identity, limits_, whole_);
  return client;
}

Result<std::shared_ptr<Account>, Failure> Accounts::open(const Identity& identity) {
  const std::lock_guard lock(mutex_);
  const auto& client = share_of(identity);
  Resources& parent = identity.is_individual ? client->resources : whole_;
  if (!parent.sessions.has_room(1)) return out_of_connections(identity.is_individual);
  return std::shared_ptr<Account>(new Account(limits_, client, parent));
}

std::optional<Failure> Accounts::why_no_socket(const Resources& resources) const {
  if (!resources.sockets.has_room(1)) return out_of_connections(&resources != &whole_);
  if (!resources.descriptors.has_room(1)) return out_of_descriptors();
  return std::nullopt;
}

std::optional<Failure> Accounts::attribute(std::unique_ptr<SocketClaim>& claim,
                                           const Identity& identity) {
  if (!identity.is_individual) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto& client = share_of(identity);
  if (claim->owner == client) return std::nullopt;
  claim.reset();
  auto refusal = why_no_socket(client->resources);
  claim = refusal ? std::make_unique<SocketClaim>(whole_, nullptr)
                  : std::make_unique<SocketClaim>(client->resources, client);
  return refusal;
}

Failure Accounts::out_of_connections(bool is_individual) const {
  return {ErrorKind::overloaded,
          fmt::format("no room is left in --max-connections ({}{})", limits_.max_connections,
                      is_individual ? ", of which one client gets 3/4" : "")};
}

void Accounts::forget_idle_clients() {
  std::erase_if(clients_, [now = Clock::now()](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->paid_until.load() < now;
  });
  forget_at_ = 2 * clients_.size() + 64;
}

}  // namespace exec_server
