#include "http_runner/secrets/secret_refresher.h"

#include <sys/eventfd.h>

#include "support/boundary.h"
#include "support/log.h"

namespace exec_server {
namespace {

// For a file system that hangs.
constexpr Duration kPatienceAtExit = std::chrono::seconds(1);

void run_each(std::deque<std::function<void()>>& tasks) {
  for (const std::function<void()>& task : tasks) {
    task();
  }
}

// Blocks. `log` is used only on the loop, since this thread may be left behind at the end.
void refresh_secret(const Secret& secret, OwnClient* client, int stop_fd,
                    const EventLoop::Poster& post, Log& log) {
  const std::string last_problem = secret.state->problem();
  const std::optional<Error> problem = secret.refresh(client, stop_fd);
  if (problem.value_or(Error()).message == last_problem) return;
  post([&log, name = secret.name, problem, has_value = bool(secret.state->usable_value())] {
    if (!problem) return log.info("secret {} can be read again", name);
    if (has_value) return log.warn("secret {} keeps its last value: {}", name, problem->message);
    log.error("secret {} is not available: {}", name, problem->message);
  });
}

}  // namespace

// The requests of this loop that wait for one secret.
struct SecretRefresher::Errand {
  std::shared_ptr<SecretState> state;
  std::list<Deferred*> waiters;
  std::unique_ptr<Runner>
      runner;  // a command or a token has its own, so that it delays no other secret
  bool is_over = false;
};

SecretRefresher::Wait::Wait(SecretRefresher& refresher, const Secret& secret,
                            const std::shared_ptr<const policy::Policy>& policy, Deferred& on_done)
    : errand_(refresher.errand_for(secret, policy)),
      position_(errand_->waiters.insert(errand_->waiters.end(), &on_done)) {}

SecretRefresher::Wait::~Wait() { errand_->waiters.erase(position_); }

bool SecretRefresher::Wait::is_over() const { return errand_->is_over; }

void SecretRefresher::catch_up(TimePoint deadline) {
  for (const auto& [key, errand] : errands_) {
    if (errand->runner) errand->runner->catch_up(deadline - Clock::now());
  }
}

SecretRefresher::~SecretRefresher() {
  if (stop_) ::eventfd_write(stop_.get(), 1);
  if (file_runner_) file_runner_->finish(kPatienceAtExit);
}

std::shared_ptr<SecretRefresher::Errand> SecretRefresher::errand_for(
    const Secret& secret, const std::shared_ptr<const policy::Policy>& policy) {
  const SecretState* key = secret.state.get();
  if (const auto found = errands_.find(key); found != errands_.end()) return found->second;

  auto errand = std::make_shared<Errand>(Errand{.state = secret.state});
  const bool is_slow = secret.source.kind == SecretSource::Kind::command || secret.oauth;
  std::unique_ptr<Runner>& runner = is_slow ? errand->runner : file_runner_;
  // The queue is bounded by the number of secrets.
  if (!runner) runner = std::make_unique<Runner>(SIZE_MAX, run_each);
  if (!stop_) stop_.reset(::eventfd(0, EFD_CLOEXEC));
  std::function<void()> task = [secret, stop = stop_.get(), post = post_, &log = log_, policy,
                                trust = secret.oauth ? network_.trust() : TrustStore(),
                                audit_log = network_.audit_log] {
    contain([&] {
      std::optional<OwnClient> client;
      if (secret.oauth) client.emplace(secret.oauth->url, policy, trust, audit_log);
      refresh_secret(secret, client ? &*client : nullptr, stop, post, log);
    });
    secret.state->end_refresh();
  };
  const auto wake = [this, key, post = post_] { post([this, key] { finish(key); }); };
  if (secret.state->await_refresh(wake)) runner->add(std::move(task));
  errands_.emplace(key, errand);
  return errand;
}

void SecretRefresher::finish(const SecretState* key) {
  const auto node = errands_.extract(key);
  if (node.empty()) return;
  Errand& errand = *node.mapped();
  errand.is_over = true;
  errand.runner.reset();
  for (Deferred* waiter : errand.waiters) {
    waiter->schedule();
  }
}

}  // namespace exec_server
