#pragma once

#include <list>
#include <map>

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
    Wait(SecretRefresher& refresher, const Secret& secret, Deferred& on_done);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

    bool is_over() const;

   private:
    std::shared_ptr<Errand> errand_;
    std::list<Deferred*>::iterator position_;
  };

  SecretRefresher(EventLoop& loop, Log& log) : post_(loop.poster()), log_(log) {}
  // Kills the commands that are still running.
  ~SecretRefresher();

 private:
  using Runner = Worker<std::function<void()>>;

  std::shared_ptr<Errand> errand_for(const Secret& secret);
  void finish(const SecretState* key);

  EventLoop::Poster post_;
  Log& log_;
  UniqueFd stop_;  // becomes readable at the end
  std::unique_ptr<Runner> file_runner_;
  std::map<const SecretState*, std::shared_ptr<Errand>> errands_;
};

}  // namespace exec_server
