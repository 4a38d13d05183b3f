#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>

#include "http_runner/operator.h"
#include "net/event_loop.h"

namespace exec_server {

// The questions that wait for a person, and the denials that they could lift. No I/O. It lives on
// one loop, and only Operator's methods are for the others.
class Desk final : public Operator {
 public:
  class Watcher {
   public:
    // `params` is JSON. It must not leave from in here.
    virtual void notify(std::string_view method, std::string_view params) = 0;
    virtual bool can_answer() const = 0;

   protected:
    ~Watcher() = default;
  };

  static constexpr std::size_t kMaxQuestions = 100;
  static constexpr std::size_t kMaxDenials = 200;
  static constexpr std::size_t kMaxGrants = 1000;
  static constexpr auto kPatience = std::chrono::minutes(2);

  // `on_grant` is called after each addition to grants().
  Desk(EventLoop& loop, std::function<void()> on_grant)
      : loop_(loop), post_(loop.poster()), on_grant_(std::move(on_grant)) {}

  void join(Watcher& watcher);  // it is told all that is open
  void leave(Watcher& watcher);
  std::optional<Error> answer(std::uint64_t id, Ruling ruling, const std::string& by);
  const std::vector<Grant>& grants() const { return grants_; }

  bool is_watching() const override { return is_watched_; }
  Ticket ask(HopView hop, Grant grant, OnRuling on_ruling) override;
  void withdraw(Ticket ticket) override;
  void note_outcome(HopView hop, int status, std::string_view error) override;
  void note_denial(HopView hop, Grant grant) override;

 private:
  struct Matter {
    std::uint64_t id = 0;
    std::string members;  // of its JSON, which is also what makes two equal
    Grant grant;
    bool is_unique = false;
  };
  struct Question : Matter {
    std::map<Ticket, OnRuling> askers;
    std::unique_ptr<Timer> expiry;
  };
  struct Denial : Matter {
    std::uint64_t count = 0;
  };

  void add_question(Matter matter, Ticket ticket, OnRuling on_ruling);
  void close(std::uint64_t id, std::optional<Ruling> ruling, const std::string& by = "");
  void add_denial(Matter matter);
  void add_grant(const Grant& grant, const std::string& by);
  void tell_all(std::string_view method, const std::string& params);
  void post_unless_busy(std::function<void()> task);

  EventLoop& loop_;
  EventLoop::Poster post_;
  std::function<void()> on_grant_;
  std::atomic<bool> is_watched_ = false;
  std::atomic<Ticket> last_ticket_ = 0;
  std::atomic<std::size_t> backlog_ = 0;

  std::list<Watcher*> watchers_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Question> questions_;
  std::deque<Denial> denials_;
  std::deque<std::pair<std::size_t, std::string>> refused_;  // a question's hash, and by whom
  std::vector<Grant> grants_;
};

}  // namespace exec_server
