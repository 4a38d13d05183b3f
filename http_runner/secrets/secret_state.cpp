#include "http_runner/secrets/secret_state.h"

#include <algorithm>
#include <utility>

namespace exec_server {
namespace {

// So that an origin cannot keep a command running.
constexpr Duration kPauseAfter401 = std::chrono::seconds(10);

}  // namespace

void SecretValue::list_echoes(std::vector<std::string>& texts) const {
  for (const std::vector<std::string>& forms : echoes) {
    texts.insert(texts.end(), forms.begin(), forms.end());
  }
}

Result<SecretState::Value> SecretState::usable_value() const {
  const std::lock_guard lock(mutex_);
  if (is_usable_) return value_;
  return Error{problem_};
}

SecretState::Value SecretState::value() const {
  const std::lock_guard lock(mutex_);
  return value_;
}

std::string SecretState::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void SecretState::inherit(Value earlier) {
  const std::lock_guard lock(mutex_);
  value_ = std::move(earlier);
}

void SecretState::set_value(SecretValue value, TimePoint fresh_until, TimePoint good_until) {
  const std::lock_guard lock(mutex_);
  if (!value_ || value_->sent != value.sent || value_->echoes.front() != value.echoes.front()) {
    if (value_) {
      const std::size_t kept = std::min(value_->echoes.size(), SecretValue::kMaxEarlierValues);
      std::copy_n(value_->echoes.begin(), kept, std::back_inserter(value.echoes));
    }
    value_ = std::make_shared<const SecretValue>(std::move(value));
  }
  if (value_->sent != rejected_) rejected_.clear();
  good_until_ = good_until;
  is_usable_ = true;
  problem_.clear();
  fresh_until_ = fresh_until;
}

void SecretState::set_problem(const Error& problem, TimePoint fresh_until, bool keeps_value) {
  const std::lock_guard lock(mutex_);
  is_usable_ = is_usable_ && keeps_value;
  if (!is_usable_) good_until_ = TimePoint();
  problem_ = problem.message;
  rejected_.clear();
  fresh_until_ = fresh_until;
}

void SecretState::doubt(const SecretValue& value) {
  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  if (fresh_until_.load() == TimePoint::max() || value_.get() != &value ||
      now < ignores_401_until_) {
    return;
  }
  fresh_until_ = now;
  ignores_401_until_ = now + kPauseAfter401;
}

bool SecretState::reject(const SecretValue& value, bool is_repeat) {
  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  if (value_.get() != &value) return !is_repeat;
  if (is_repeat && now >= ignores_401_until_) ignores_401_until_ = now + kPauseAfter401;
  if (now < ignores_401_until_) return false;
  rejected_ = value.sent;
  good_until_ = TimePoint();
  fresh_until_ = now;
  return true;
}

std::string SecretState::rejected() const {
  const std::lock_guard lock(mutex_);
  return rejected_;
}

bool SecretState::await_refresh(std::function<void()> wake) {
  std::unique_lock lock(mutex_);
  if (is_fresh(Clock::now())) {
    lock.unlock();
    wake();
    return false;
  }
  waiting_.push_back(std::move(wake));
  return waiting_.size() == 1;
}

void SecretState::end_refresh() {
  std::unique_lock lock(mutex_);
  const auto woken = std::exchange(waiting_, {});
  lock.unlock();
  for (const std::function<void()>& wake : woken) {
    wake();
  }
}

}  // namespace exec_server
