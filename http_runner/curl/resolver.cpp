#include "http_runner/curl/resolver.h"

#include <netdb.h>

#include <system_error>

#include "support/process.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxAddressesPerName = 16;
constexpr std::size_t kMaxRememberedNames = 4096;
constexpr auto kRememberFor = std::chrono::seconds(30);

// Its thread can outlive main(), so it uses no library that exit() takes down. A URL's host is
// printable as it is.
Failure lookup_failure(ErrorKind kind, const std::string& host, const char* cause) {
  return {kind, "could not resolve host " + host.substr(0, 200) + ": " + cause};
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

template <typename Change>
void Resolver::update(const std::string& name, Change change) {
  Asker& asker = askers_[name];
  const auto rank = [&] { return std::pair(asker.threads, asker.queue.front()->number_); };
  if (!asker.queue.empty()) turns_.erase(rank());
  change(asker);
  if (!asker.queue.empty()) {
    turns_.emplace(rank(), asker.queue.front());
  } else if (asker.threads == 0) {
    askers_.erase(name);
  }
}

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
  resolver_.update(
      asker_, [this](Asker& own) { place_in_queue_ = own.queue.insert(own.queue.end(), this); });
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
  resolver_.update(asker_, [this](Asker& own) { own.queue.erase(*place_in_queue_); });
  place_in_queue_.reset();
}

const std::vector<IpAddress>* Resolver::recall(const std::string& host) const {
  const auto found = recent_.find(host);
  if (found == recent_.end() || found->second.expiry < Clock::now()) return nullptr;
  return &found->second.addresses;
}

const Resolver::Lookup* Resolver::next_in_turn() const {
  if (turns_.empty()) return nullptr;
  const auto& [rank, lookup] = *turns_.begin();
  // As with memory and descriptors, the last eighth is for those who hold under 1/64.
  const bool holds_few = rank.first <= (max_threads_ - 1) / 64;
  return threads_ < (holds_few ? max_threads_ : max_threads_ - max_threads_ / 8) ? lookup : nullptr;
}

void Resolver::start_threads() {
  while (const Lookup* lookup = next_in_turn()) {
    const std::string& host = lookup->host_;
    Question& question = questions_.at(host);
    question.payer = lookup->asker_;
    update(lookup->asker_, [](Asker& asker) { ++asker.threads; });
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
  update(*payer, [](Asker& asker) { --asker.threads; });
  questions_.erase(host);
  start_threads();
}

}  // namespace exec_server
