#include "http_runner/secrets/secret_refresher.h"

#include <sys/eventfd.h>

#include "support/log.h"

namespace exec_server {
namespace {

using std::chrono::seconds;

constexpr Duration kPauseAfterFailure = seconds(1);
constexpr Duration kPauseAfter401 = seconds(10);
// For a file system that hangs.
constexpr Duration kPatienceAtExit = seconds(1);

void run_each(std::deque<std::function<void()>>& tasks) {
  for (const std::function<void()>& task : tasks) {
    task();
  }
}

Result<std::string> fetch_again(const SecretSource& source, int stop_fd) {
  // A pipe that has taken the file's place would block.
  Result<std::string> text = Error{source.name + " is no longer a regular file"};
  if (auto exception = contain([&] {
        if (source.kind != SecretSource::Kind::file || !is_read_once(source.path())) text = source.fetch(stop_fd);
      })) {
    return *exception;
  }
  return text;
}

}  // namespace

struct SecretRefresher::Errand {
  Secret secret;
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

void SecretRefresher::doubt(const Secret& secret, const SecretValue& value) {
  SecretState& state = *secret.state;
  const TimePoint now = Clock::now();
  if (state.fresh_until == TimePoint::max() || state.value().get() != &value ||
      now < state.ignores_401_until) {
    return;
  }
  state.fresh_until = now;
  state.ignores_401_until = now + kPauseAfter401;
}

std::shared_ptr<SecretRefresher::Errand> SecretRefresher::errand_for(const Secret& secret) {
  const SecretState* key = secret.state.get();
  if (const auto found = errands_.find(key); found != errands_.end()) return found->second;

  auto errand = std::make_shared<Errand>(Errand{.secret = secret});
  const bool is_command = secret.source.kind == SecretSource::Kind::command;
  std::unique_ptr<Runner>& runner = is_command ? errand->runner : file_runner_;
  // The queue is bounded by the number of secrets.
  if (!runner) runner = std::make_unique<Runner>(SIZE_MAX, run_each);
  if (!stop_) stop_.reset(::eventfd(0, EFD_CLOEXEC));
  runner->add([this, key, post = post_, source = secret.source, stop = stop_.get()] {
    post([this, key, text = fetch_again(source, stop)] { finish(key, text); });
  });
  errands_.emplace(key, errand);
  return errand;
}

void SecretRefresher::finish(const SecretState* key, const Result<std::string>& text) {
  const auto node = errands_.extract(key);
  if (node.empty()) return;
  Errand& errand = *node.mapped();
  errand.is_over = true;
  errand.runner.reset();
  for (Deferred* waiter : errand.waiters) {
    waiter->schedule();
  }
  apply(errand.secret, text);
}

void SecretRefresher::apply(const Secret& secret, const Result<std::string>& text) {
  SecretState& state = *secret.state;
  const std::optional<Error> error = text ? secret.take(*text) : text.error();
  state.fresh_until = Clock::now() + (error ? kPauseAfterFailure : secret.source.refresh);
  const std::string last_problem = std::exchange(state.problem, error ? error->message : "");
  // A file is missing or empty for a moment while it is rewritten, so its last value stands.
  if (error && secret.source.kind == SecretSource::Kind::command) state.is_usable = false;
  if (state.problem == last_problem) return;
  if (!error) {
    log_.info("secret {} can be read again", secret.name);
  } else if (state.is_usable) {
    log_.warn("secret {} keeps its last value: {}", secret.name, state.problem);
  } else {
    log_.error("secret {} is not available: {}", secret.name, state.problem);
  }
}

}  // namespace exec_server
