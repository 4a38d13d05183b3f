#include "door/lingering_calls.h"

namespace exec_server::client {
namespace {

constexpr auto kLinger = std::chrono::milliseconds(500);
// A download that goes on for more than this was not about to end.
constexpr std::size_t kMostLingeringBytes = 64 * kKiB;

}  // namespace

class LingeringCalls::Call final : CallObserver {
 public:
  Call(LingeringCalls& owner, CallId id)
      : owner_(owner), id_(id), end_(owner.loop_, [this] { owner_.calls_.erase(CallId{id_}); }) {
    owner.session_.hand_over(id, *this);
    end_.start(kLinger);
  }
  ~Call() { owner_.session_.cancel(id_); }

 private:
  void on_reply(Reply /*reply*/) override {}
  void on_data(Buffer bytes) override {
    if ((size_ += bytes.size()) > kMostLingeringBytes) end_.start({});
  }
  void on_end(std::optional<Error> /*error*/) override { end_.start({}); }

  LingeringCalls& owner_;
  CallId id_;
  std::size_t size_ = 0;
  Timer end_;
};

LingeringCalls::LingeringCalls(EventLoop& loop, ClientSession& session)
    : loop_(loop), session_(session) {}

LingeringCalls::~LingeringCalls() = default;

void LingeringCalls::let_go(CallId id) {
  if (!is_recording_) return session_.cancel(id);
  calls_[id] = std::make_unique<Call>(*this, id);
}

bool LingeringCalls::is_worth_waiting(TimePoint since) const {
  return is_recording_ && session_.has_open_calls() && Clock::now() < since + kLinger;
}

}  // namespace exec_server::client
