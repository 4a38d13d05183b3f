#include "http_runner/curl/resolver.h"

#include <fmt/core.h>
#include <netdb.h>

#include <system_error>
#include <thread>

#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxResolverThreads = 256;
constexpr std::size_t kMaxAddressesPerName = 16;
constexpr std::size_t kMaxRememberedNames = 4096;
constexpr auto kRememberFor = std::chrono::seconds(30);

Failure lookup_failure(ErrorKind kind, const std::string& host, std::string_view cause) {
  return {kind, fmt::format("could not resolve host {}: {}", printable(host), cause)};
}

Resolver::Answer look_up(const std::string& host) {
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  errno = 0;
  // To libcurl's address cache, a star would stand for every host.
  const int status = host == "*" ? EAI_NONAME : ::getaddrinfo(host.c_str(), nullptr, &hints, &list);
  if (status != 0 && (errno == EMFILE || errno == ENFILE)) {
    return lookup_failure(ErrorKind::overloaded, host, "the server is out of file descriptors");
  }
  if (status != 0) return lookup_failure(ErrorKind::dns, host, ::gai_strerror(status));

  std::vector<IpAddress> addresses;
  for (const addrinfo* item = list; item != nullptr; item = item->ai_next) {
    const auto address = IpAddress::from_sockaddr(*item->ai_addr);
    if (address && addresses.size() < kMaxAddressesPerName) addresses.push_back(*address);
  }
  ::freeaddrinfo(list);
  if (addresses.empty()) return lookup_failure(ErrorKind::dns, host, "it has no address");
  return addresses;
}

}  // namespace

Resolver::Lookup::Lookup(Resolver& resolver, std::string host,
                         std::function<void(const Answer&)> on_answer)
    : resolver_(resolver), host_(std::move(host)), on_answer_(std::move(on_answer)) {
  const auto [entry, is_new] = resolver_.questions_.try_emplace(host_);
  Question& question = entry->second;
  position_ = question.waiters.insert(question.waiters.end(), this);
  if (!is_new) return;
  question.place_in_queue = resolver_.queue_.insert(resolver_.queue_.end(), host_);
  resolver_.start_threads();
}

Resolver::Lookup::~Lookup() {
  if (!is_waiting_) return;
  Question& question = resolver_.questions_.at(host_);
  question.waiters.erase(position_);
  if (question.waiters.empty() && question.place_in_queue) {
    resolver_.queue_.erase(*question.place_in_queue);
    resolver_.questions_.erase(host_);
  }
}

const std::vector<IpAddress>* Resolver::recall(const std::string& host) const {
  const auto found = recent_.find(host);
  if (found == recent_.end() || found->second.expiry < Clock::now()) return nullptr;
  return &found->second.addresses;
}

void Resolver::start_threads() {
  while (threads_ < kMaxResolverThreads && !queue_.empty()) {
    const std::string host = std::move(queue_.front());
    queue_.pop_front();
    questions_.at(host).place_in_queue.reset();
    ++threads_;
    const auto report = [post = post_, weak = std::weak_ptr(self_), host](const Answer& answer) {
      post([weak, host, answer] {
        if (const auto self = weak.lock()) (*self)->deliver(host, answer);
      });
    };
    try {
      std::thread([report, host] { report(look_up(host)); }).detach();
    } catch (const std::system_error&) {
      report(lookup_failure(ErrorKind::overloaded, host, "the server cannot start a thread"));
    }
  }
}

void Resolver::deliver(const std::string& host, const Answer& answer) {
  --threads_;
  if (answer) {
    if (recent_.size() >= kMaxRememberedNames) recent_.clear();
    recent_.insert_or_assign(host, Memory{*answer, Clock::now() + kRememberFor});
  }
  std::list<Lookup*>& waiters = questions_.at(host).waiters;
  while (!waiters.empty()) {
    Lookup& lookup = *waiters.front();
    waiters.pop_front();
    lookup.is_waiting_ = false;
    std::exchange(lookup.on_answer_, nullptr)(answer);
  }
  questions_.erase(host);
  start_threads();
}

}  // namespace exec_server
