#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "net/event_loop.h"
#include "protocol/failure.h"
#include "protocol/ip_address.h"
#include "support/result.h"

namespace exec_server {

// Looks names up with getaddrinfo on threads that nobody waits for. libcurl 7.88's own resolver
// starts a thread for each request and joins it on cancel, which would freeze the loop.
class Resolver {
 public:
  using Answer = Result<std::vector<IpAddress>, Failure>;

  // Asks for one name. Destroying it withdraws the question.
  class Lookup {
   public:
    // `on_answer` is called later, never from here, and may destroy the lookup.
    Lookup(Resolver& resolver, std::string host, std::function<void(const Answer&)> on_answer);
    Lookup(const Lookup&) = delete;
    Lookup& operator=(const Lookup&) = delete;
    ~Lookup();

   private:
    friend class Resolver;

    Resolver& resolver_;
    std::string host_;
    std::function<void(const Answer&)> on_answer_;
    std::list<Lookup*>::iterator position_;
    bool is_waiting_ = true;
  };

  explicit Resolver(EventLoop& loop) : post_(loop.poster()) {}

  // A recent answer, or null.
  const std::vector<IpAddress>* recall(const std::string& host) const;

 private:
  struct Question {
    std::list<Lookup*> waiters;
    std::optional<std::list<std::string>::iterator> place_in_queue;  // until a thread takes it
  };
  struct Memory {
    std::vector<IpAddress> addresses;
    TimePoint expiry;
  };

  void start_threads();
  void deliver(const std::string& host, const Answer& answer);

  EventLoop::Poster post_;
  std::unordered_map<std::string, Question> questions_;
  std::list<std::string> queue_;  // never longer than the number of requests in flight
  std::size_t threads_ = 0;
  std::unordered_map<std::string, Memory> recent_;
  std::shared_ptr<Resolver*> self_ = std::make_shared<Resolver*>(this);
};

}  // namespace exec_server
