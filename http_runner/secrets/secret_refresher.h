#pragma once

#include <list>
#include <map>

#include "http_runner/own_client.h"
#include "http_runner/secrets/secret.h"
#include "net/event_loop.h"
#include "support/file.h"
#include "support/worker.h"

namespace exec_server {

class Log;

// Reads secrets' files and runs their commands away from the loop, once however many requests wait.
// Each loop has its own, and the first that finds a secret stale does the work for all.
class SecretRefresher {
  struct Errand;

 public:
  // A request's place among those that wait for one secret.
  class Wait {
   public:
    // Starts a refresh unless one is under way, and schedules `on_done` after it.
    Wait(SecretRefresher& refresher, const Secret& secret,
         const std::shared_ptr<const policy::Policy>& policy, Deferred& on_done);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

    bool is_over() const;

   private:
    std::shared_ptr<Errand> errand_;
    std::list<Deferred*>::iterator position_;
  };

  // For the requests that fetch a token.
  struct Network {
    std::function<TrustStore()> trust;
    AuditLog* audit_log = nullptr;
  };

  SecretRefresher(EventLoop& loop, Log& log, Network network)
      : post_(loop.poster()), log_(log), network_(std::move(network)) {}
  // Waits for the commands that are running, since one may hold the only copy of a new token.
  void catch_up(TimePoint deadline);
  // Kills the commands that are still running, but waits for a token that has been asked for.
  ~SecretRefresher();

 private:
  using Runner = Worker<std::function<void()>>;

  std::shared_ptr<Errand> errand_for(const Secret& secret,
                                     const std::shared_ptr<const policy::Policy>& policy);
  void finish(const SecretState* key);

  EventLoop::Poster post_;
  Log& log_;
  Network network_;
  UniqueFd stop_;  // becomes readable at the end
  std::unique_ptr<Runner> file_runner_;
  std::map<const SecretState*, std::shared_ptr<Errand>> errands_;
};

}  // namespace exec_server
