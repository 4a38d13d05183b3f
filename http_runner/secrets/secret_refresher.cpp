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
void refresh_secret(const Secret& secret, int stop_fd, const EventLoop::Poster& post, Log& log) {
  const SecretSource& source = secret.source;
  const std::string last_problem = secret.state->problem();
  // A pipe that has taken the file's place would block.
  const bool is_pipe = source.kind == SecretSource::Kind::file && is_read_once(source.path());
  const std::optional<Error> problem = secret.take(
      is_pipe ? Error{source.name + " is no longer a regular file"} : source.fetch(stop_fd));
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
  std::unique_ptr<Runner> runner;  // a command has its own, so that it delays no other secret
  bool is_over = false;
};

SecretRefresher::Wait::Wait(SecretRefresher& refresher, const Secret& secret, Deferred& on_done)
    : errand_(refresher.errand_for(secret)),
      position_(errand_->waiters.insert(errand_->waiters.end(), &on_done)) {}

SecretRefresher::Wait::~Wait() { errand_->waiters.erase(position_); }

bool SecretRefresher::Wait::is_over() const { return errand_->is_over; }

SecretRefresher::~SecretRefresher() {
  if (stop_) ::eventfd_write(stop_.get(), 1);
  if (file_runner_) file_runner_->finish(kPatienceAtExit);
}

std::shared_ptr<SecretRefresher::Errand> SecretRefresher::errand_for(const Secret& secret) {
  const SecretState* key = secret.state.get();
  if (const auto found = errands_.find(key); found != errands_.end()) return found->second;

  auto errand = std::make_shared<Errand>(Errand{.state = secret.state});
  const bool is_command = secret.source.kind == SecretSource::Kind::command;
  std::unique_ptr<Runner>& runner = is_command ? errand->runner : file_runner_;
  // The queue is bounded by the number of secrets.
  if (!runner) runner = std::make_unique<Runner>(SIZE_MAX, run_each);
  if (!stop_) stop_.reset(::eventfd(0, EFD_CLOEXEC));
  std::function<void()> task = [secret, stop = stop_.get(), post = post_, &log = log_] {
    contain([&] { refresh_secret(secret, stop, post, log); });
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
