#include "http_runner/curl/resolver.h"

#include <fmt/core.h>
#include <netdb.h>

#include <system_error>

#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxResolverThreads = 256;
// As with memory and descriptors, the last eighth is for those who hold under 1/64.
constexpr std::size_t kUnreservedThreads = kMaxResolverThreads - kMaxResolverThreads / 8;
constexpr std::size_t kFewThreads = kMaxResolverThreads / 64;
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

Resolver::Lookup::Lookup(Resolver& resolver, std::string host, std::string_view asker,
                         std::function<void(const Answer&)> on_answer)
    : resolver_(resolver),
      host_(std::move(host)),
      asker_(asker),
      number_(++resolver.last_number_),
      on_answer_(std::move(on_answer)) {
  Question& question = resolver_.questions_[host_];
  position_ = question.waiters.insert(question.waiters.end(), this);
  if (question.payer) return;
  std::list<Lookup*>& queue = resolver_.askers_[asker_].queue;
  place_in_queue_ = queue.insert(queue.end(), this);
  resolver_.start_threads();
}

Resolver::Lookup::~Lookup() {
  if (!is_waiting_) return;
  leave_queue();
  Question& question = resolver_.questions_.at(host_);
  question.waiters.erase(position_);
  if (question.waiters.empty() && !question.payer) resolver_.questions_.erase(host_);
}

void Resolver::Lookup::leave_queue() {
  if (!place_in_queue_) return;
  resolver_.askers_.at(asker_).queue.erase(*place_in_queue_);
  place_in_queue_.reset();
  resolver_.forget_if_idle(asker_);
}

const std::vector<IpAddress>* Resolver::recall(const std::string& host) const {
  const auto found = recent_.find(host);
  if (found == recent_.end() || found->second.expiry < Clock::now()) return nullptr;
  return &found->second.addresses;
}

Resolver::Lookup* Resolver::next_in_turn() {
  if (threads_ == kMaxResolverThreads) return nullptr;
  const auto rank = [](const Asker& asker) {
    return std::pair(asker.threads, asker.queue.front()->number_);
  };
  const Asker* best = nullptr;
  for (const auto& [name, asker] : askers_) {
    if (!asker.queue.empty() && (best == nullptr || rank(asker) < rank(*best))) best = &asker;
  }
  if (best == nullptr || (threads_ >= kUnreservedThreads && best->threads >= kFewThreads))
    return nullptr;
  return best->queue.front();
}

void Resolver::start_threads() {
  while (const Lookup* lookup = next_in_turn()) {
    const std::string& host = lookup->host_;
    Question& question = questions_.at(host);
    question.payer = lookup->asker_;
    ++askers_.at(lookup->asker_).threads;
    ++threads_;
    for (Lookup* waiter : question.waiters) {
      waiter->leave_queue();
    }
    const auto report = [post = post_, weak = std::weak_ptr(self_), host](const Answer& answer) {
      post([weak, host, answer] {
        if (const auto self = weak.lock()) (*self)->deliver(host, answer);
      });
    };
    try {
      start_thread([report, host] { report(look_up(host)); }).detach();
    } catch (const std::system_error&) {
      report(lookup_failure(ErrorKind::overloaded, host, "the server cannot start a thread"));
    }
  }
}

void Resolver::forget_if_idle(const std::string& asker) {
  const auto found = askers_.find(asker);
  if (found->second.threads == 0 && found->second.queue.empty()) askers_.erase(found);
}

void Resolver::deliver(const std::string& host, const Answer& answer) {
  if (answer) {
    if (recent_.size() >= kMaxRememberedNames) recent_.clear();
    recent_.insert_or_assign(host, Memory{*answer, Clock::now() + kRememberFor});
  }
  auto& [waiters, payer] = questions_.at(host);
  while (!waiters.empty()) {
    Lookup& lookup = *waiters.front();
    waiters.pop_front();
    lookup.is_waiting_ = false;
    std::exchange(lookup.on_answer_, nullptr)(answer);
  }
  --threads_;
  --askers_.at(*payer).threads;
  forget_if_idle(*payer);
  questions_.erase(host);
  start_threads();
}

}  // namespace exec_server
