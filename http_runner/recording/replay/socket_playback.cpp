#include "http_runner/recording/replay/socket_playback.h"

#include "http_runner/recording/conversation/websocket/handshake.h"
#include "http_runner/shortage.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kSocketSlice = 256 * kKiB;
constexpr std::uint16_t kPolicyViolation = 1008;

// A close has room for 123 bytes of reason.
WebSocketMessage close_with(std::uint16_t code, std::string reason) {
  reason.resize(std::min<std::size_t>(reason.size(), 123));
  while (!is_utf8(reason)) {
    reason.pop_back();
  }
  return {Opcode::close, std::move(reason), code};
}

class SocketPlayback final : public Transfer, BodySource::Reader {
 public:
  SocketPlayback(Player& player, MessageMatcher& matcher, const Answer& answer, Answers equals,
                 const StageInput& input, Sink& sink)
      : player_(player),
        matcher_(matcher),
        equals_(std::move(equals)),
        input_(input),
        source_(*input.request.body.source()),
        sink_(sink),
        place_{&answer},
        memory_(input.call.memory),
        continue_(player.loop, input.call.guarded([this] { advance(); })),
        wait_(player.loop, input.call.guarded([this] { advance(); })) {
    source_.set_reader(this);
    input.report.was_sent = true;
    const Moment& head = answer.entry->head_due;
    wait_for(head.delay + (player.timing == Timing::recorded ? head.time : Duration()));
    continue_.schedule();
  }
  ~SocketPlayback() override {
    source_.set_reader(nullptr);
    const auto left = std::span(place_.answer->entry->messages).subspan(place_.index);
    place_.answer->has_messages_left |=
        !miss_ && std::ranges::any_of(left, [](const RecordedMessage& message) {
          return message.is_sent && message.opcode != Opcode::close;
        });
  }

  void pause() override { is_paused_ = true; }
  void resume() override {
    is_paused_ = false;
    continue_.schedule();
  }
  void cancel(const Failure& /*reason*/) override { is_over_ = true; }

 private:
  void on_body_ready() override { continue_.schedule(); }

  void advance() {
    // Other clients are waiting for the loop.
    constexpr int kMostSteps = 16;
    for (int count = 0; count < kMostSteps; ++count) {
      if (is_over_ || is_paused_ || is_matching_ || wait_.is_running() || !step()) return;
      input_.report.last_heard = Clock::now();
    }
    continue_.schedule();
  }

  // Returns false if there is nothing to do until the client sends more, or ever again.
  bool step() {
    const Entry& entry = *place_.answer->entry;
    const RecordedMessage* next = has_closed_ ? nullptr : place_.message();
    if (!std::exchange(has_accepted_, true)) {
      sink_.on_head(accept_again(entry, input_.request));
    } else if (!unsent_.empty()) {
      const std::string_view slice = unsent_.substr(0, kSocketSlice);
      unsent_.remove_prefix(slice.size());
      sink_.on_data(slice);
    } else if (gap_ > Duration()) {
      wait_for(std::exchange(gap_, {}));
    } else if (next != nullptr && !next->is_sent) {
      pass_message();
      next->opcode == Opcode::close ? send_own(close_with(next->close_code, next->data))
                                    : send(*next);
    } else if (clients_close_ && !has_closed_) {
      send_own(*clients_close_);
    } else if (entry.failure && next == nullptr && !has_closed_) {
      return end(entry.failure);
    } else if (!has_hung_up_ && (clients_close_ || has_client_gone() ||
                                 (next == nullptr && !has_closed_ && !entry.is_open))) {
      has_hung_up_ = has_closed_ = true;
      sink_.on_eof();
    } else if (has_client_gone()) {
      return end(miss_);
    } else {
      return receive();
    }
    return true;
  }

  bool has_client_gone() const { return source_.has_ended() && source_.available().empty(); }

  void pass_message() {
    const Duration time = place_.message()->time;
    ++place_.index;
    const RecordedMessage* next = place_.message();
    if (player_.timing == Timing::recorded && next != nullptr && !next->is_sent)
      gap_ = next->time - time;
  }

  void wait_for(Duration time) {
    if (time > Duration()) wait_.start(time);
  }

  // `message` lasts until it has been sent.
  void send(const WebSocketMessage& message) {
    unsent_ = message.data;
    has_closed_ = has_closed_ || message.opcode == Opcode::close;
    sink_.on_data(frame_start(message));
  }
  void send_own(WebSocketMessage message) { send(own_ = std::move(message)); }

  bool receive() {
    const std::string_view offered = source_.available().substr(0, kSocketSlice);
    if (offered.empty()) return false;
    std::string_view rest = offered;
    auto found = reader_.read(rest);
    source_.consume(offered.size() - rest.size());
    if (!found) {
      return end(Failure{ErrorKind::protocol,
                         "the WebSocket cannot be replayed: " + found.error().message});
    }
    std::optional<WebSocketMessage>& message = *found;
    // The matcher gets a copy.
    if (!memory_.try_resize(reader_.memory_size() + (message ? 2 * message->data.size() : 0)))
      return end(out_of_memory(input_.call.memory));
    if (message) take(std::move(*message));
    return true;
  }

  void take(WebSocketMessage message) {
    if (message.opcode == Opcode::close) {
      clients_close_ = std::move(message);
      const RecordedMessage* next = place_.message();
      if (next != nullptr && next->opcode == Opcode::close) pass_message();
    } else if (message.opcode == Opcode::ping && !has_closed_) {
      send_own({Opcode::pong, std::move(message.data)});
    } else if (message.opcode != Opcode::pong && !has_closed_) {
      received_ = std::move(message);
      ask_matcher();
    }
  }

  void ask_matcher() {
    is_matching_ = true;
    MessageMatcher::Question question{
        received_, has_chosen_ ? std::vector{place_} : matcher_.first_places(place_, equals_),
        input_.request, input_.route.policy};
    question.request.body = {};
    matcher_.match(std::move(question), [self = std::weak_ptr(self_)](const auto& verdict) {
      if (const auto held = self.lock()) {
        SocketPlayback& playback = **held;
        playback.input_.call.run([&] { playback.take_verdict(verdict); });
      }
    });
  }

  void take_verdict(const MessageMatcher::Verdict& verdict) {
    if (is_over_) return;
    if (verdict.place && !has_chosen_ && !matcher_.claim(*verdict.place->answer))
      return ask_matcher();
    is_matching_ = false;
    has_chosen_ = true;
    received_ = {};
    continue_.schedule();
    if (verdict.place) {
      place_ = *verdict.place;
      return pass_message();
    }
    miss_ = Failure{ErrorKind::replay_miss, verdict.miss};
    send_own(close_with(kPolicyViolation, "replay miss: " + verdict.difference));
  }

  bool end(std::optional<Failure> failure) {
    is_over_ = true;
    sink_.on_end(std::move(failure));
    return false;
  }

  Player& player_;
  MessageMatcher& matcher_;
  const Answers equals_;
  const StageInput input_;
  BodySource& source_;
  Sink& sink_;

  ScriptPlace place_;
  bool has_chosen_ = false;  // its entry, for good
  Duration gap_{};           // before the next message
  std::string_view unsent_;
  WebSocketMessage own_;  // one that is not in the recording as it is sent

  MessageReader reader_{kMaxRecordedBody};
  WebSocketMessage received_;
  std::optional<WebSocketMessage> clients_close_;
  std::optional<Failure> miss_;

  bool has_accepted_ = false;
  bool has_closed_ = false;  // no more messages go out
  bool has_hung_up_ = false;
  bool is_matching_ = false;
  bool is_paused_ = false;
  bool is_over_ = false;

  Lease memory_;
  Deferred continue_;
  Timer wait_;
  const std::shared_ptr<SocketPlayback*> self_ = std::make_shared<SocketPlayback*>(this);
};

}  // namespace

std::unique_ptr<Transfer> play_socket(Player& player, MessageMatcher& matcher, const Answer& answer,
                                      Answers equals, const StageInput& input, Sink& sink) {
  return std::make_unique<SocketPlayback>(player, matcher, answer, std::move(equals), input, sink);
}

}  // namespace exec_server::recording
