#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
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
// A lookup cannot be interrupted, so threads go first to the askers who hold the fewest.
class Resolver {
 public:
  using Answer = Result<std::vector<IpAddress>, Failure>;

  // Asks for one name. Destroying it withdraws the question.
  class Lookup {
   public:
    // `on_answer` is called later, never from here, and may destroy the lookup.
    Lookup(Resolver& resolver, std::string host, std::string_view asker,
           std::function<void(const Answer&)> on_answer);
    Lookup(const Lookup&) = delete;
    Lookup& operator=(const Lookup&) = delete;
    ~Lookup();

   private:
    friend class Resolver;

    void leave_queue();

    Resolver& resolver_;
    std::string host_;
    std::string asker_;
    std::uint64_t number_;  // in the order of asking
    std::function<void(const Answer&)> on_answer_;
    std::list<Lookup*>::iterator position_;
    std::optional<std::list<Lookup*>::iterator> place_in_queue_;
    bool is_waiting_ = true;
  };

  Resolver(EventLoop& loop, std::size_t max_threads)
      : post_(loop.poster()), max_threads_(max_threads) {}

  // A recent answer, or null.
  const std::vector<IpAddress>* recall(const std::string& host) const;

 private:
  struct Question {
    std::list<Lookup*> waiters;
    std::optional<std::string> payer;  // the asker whose thread it has, once it has one
  };
  struct Asker {
    std::size_t threads = 0;
    std::list<Lookup*> queue;  // never longer than its requests in flight
  };
  struct Memory {
    std::vector<IpAddress> addresses;
    TimePoint expiry;
  };

  // Keeps `turns_` in step with a change to an asker.
  template <typename Change>
  void update(const std::string& name, Change change);
  const Lookup* next_in_turn() const;
  void start_threads();
  void deliver(const std::string& host, const Answer& answer);

  EventLoop::Poster post_;
  std::size_t max_threads_;
  std::unordered_map<std::string, Question> questions_;
  std::unordered_map<std::string, Asker> askers_;
  // The front of each queue, by its asker's threads and then by its number.
  std::map<std::pair<std::size_t, std::uint64_t>, const Lookup*> turns_;
  std::uint64_t last_number_ = 0;
  std::size_t threads_ = 0;
  std::unordered_map<std::string, Memory> recent_;
  std::shared_ptr<Resolver*> self_ = std::make_shared<Resolver*>(this);
};

}  // namespace exec_server
