#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "http_runner/secrets/aws/keys.h"
#include "support/clock.h"
#include "support/result.h"

namespace exec_server {

// What a secret is at one time.
struct SecretValue {
  static constexpr std::size_t kMaxEarlierValues = 16;

  void list_echoes(std::vector<std::string>& texts) const;

  std::string sent;  // base64 already for Basic, and escaped for a query
  // The forms in which an origin is likely to echo it, and then those of each earlier value.
  std::vector<std::vector<std::string>> echoes;
  aws::Keys aws_keys;
};

// The part of a secret that changes while its policy is in force. Any thread may use it.
class SecretState {
 public:
  using Value = std::shared_ptr<const SecretValue>;

  // If not, a request that needs it waits for a refresh.
  bool is_fresh(TimePoint now) const { return now < fresh_until_.load(); }
  // Whether a value that expires has not, so that it can stand in for a refresh that fails or
  // hangs.
  bool is_good_at(TimePoint time) const { return time < good_until_.load(); }
  // The value to send, or why there is none.
  Result<Value> usable_value() const;
  // The last one, usable or not; null if there has been none.
  Value value() const;
  std::string problem() const;  // with the last look at its source, if that failed

  // Keeps a value from before a reload, only for scrubbing.
  void inherit(Value earlier);
  // TimePoint::max() is for a value that never changes.
  void set_value(SecretValue value, TimePoint fresh_until, TimePoint good_until = {});
  void set_problem(const Error& problem, TimePoint fresh_until, bool keeps_value);
  void expire() { fresh_until_ = TimePoint(); }
  // An origin has answered 401 to this value.
  void doubt(const SecretValue& value);
  // The same for a token. Returns whether there will be another to try. `is_repeat` says that this
  // one was that other.
  bool reject(const SecretValue& value, bool is_repeat);
  std::string rejected() const;  // the last such token, until a refresh has been tried

  // Has `wake` called after the next refresh, or at once if it is fresh by now. Returns true to the
  // one caller who must make that refresh, and then call end_refresh().
  bool await_refresh(std::function<void()> wake);
  void end_refresh();

 private:
  mutable std::mutex mutex_;
  std::atomic<TimePoint> fresh_until_{};
  std::atomic<TimePoint> good_until_{};
  Value value_;
  bool is_usable_ = false;
  std::string problem_;
  TimePoint ignores_401_until_;
  std::string rejected_;
  std::vector<std::function<void()>> waiting_;  // not empty while a refresh is under way
};

}  // namespace exec_server
