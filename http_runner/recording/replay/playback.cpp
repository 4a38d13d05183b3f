#include "http_runner/recording/replay/playback.h"

#include "http_runner/recording/format/http_text.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kSliceSize = 256 * kKiB;
// Other clients are waiting for the loop.
constexpr int kMaxStepsAtOnce = 64;

// The recorded head, with the headers that describe the body made true.
ResponseHead head_to_serve(const Entry& entry, bool has_body) {
  ResponseHead head = entry.head;
  Headers& headers = head.headers;
  const bool was_decoded = !entry.is_raw && find_header(headers, "content-encoding") != nullptr;
  if (was_decoded) remove_header(headers, "content-encoding");
  const std::string* recorded = find_header(headers, "content-length");
  if (recorded == nullptr) return head;

  std::optional<std::uint64_t> length = was_decoded ? std::nullopt : parse_unsigned(*recorded);
  if (!has_body) {
    // That of HEAD and 304 is the length of a body that is elsewhere.
    if (head.status == 204 && length != 0U) length.reset();
  } else if (!entry.failure && !entry.is_open) {
    length = entry.body.size();
  } else if (length < entry.body.size()) {
    length.reset();  // an unfinished body may announce more than came, but not less
  }
  for (Header& header : headers) {
    if (header.name == "content-length" && length) header.value = std::to_string(*length);
  }
  remove_header(headers, length ? "transfer-encoding" : "content-length");
  return head;
}

class Playback final : public Transfer {
 public:
  Playback(Player& player, const Answer& answer, const StageInput& input, Sink& sink)
      : player_(player),
        answer_(answer),
        entry_(*answer.entry),
        report_(input.report),
        sink_(sink),
        has_body_(can_have_body(input.request.method, entry_.head.status)),
        has_head_to_send_(entry_.head.status != 0),
        next_piece_(has_body_ ? 0 : entry_.pieces.size()),
        awaited_(answer.next_of_origin),
        continue_(player.loop, input.call.guarded([this] { advance(); })),
        wake_(player.loop, input.call.guarded([this] { advance(); })),
        give_up_(player.loop, input.call.guarded([this] { give_up_waiting(); })) {
    report_.was_sent = entry_.was_sent || has_head_to_send_;
    if (has_head_to_send_) report_.sent_bytes = input.request.body.bytes().size();
    continue_.schedule();
  }

  ~Playback() override { leave_queue(); }

  void pause() override { is_paused_ = true; }

  void resume() override {
    if (std::exchange(is_paused_, false) && !is_over_) continue_.schedule();
  }

  void cancel(const Failure& /*reason*/) override { stop(); }

 private:
  void advance() {
    std::size_t bytes = 0;
    for (int step = 0; !is_over_; ++step) {
      if (step == kMaxStepsAtOnce || bytes >= kSliceSize) return continue_.schedule();
      if (has_head_to_send_) {
        if (!has_come(entry_.head_due)) return;
        has_head_to_send_ = false;
        sink_.on_head(head_to_serve(entry_, has_body_));
      } else if (left_of_piece_ > 0) {
        if (is_paused_) return;
        const std::size_t size = std::min(left_of_piece_, kSliceSize);
        left_of_piece_ -= size;
        bytes += size;
        report_.last_heard = Clock::now();
        sink_.on_data(entry_.body.view().substr(std::exchange(offset_, offset_ + size), size));
      } else if (next_piece_ < entry_.pieces.size()) {
        if (!has_come(entry_.pieces[next_piece_].due)) return;
        left_of_piece_ = entry_.pieces[next_piece_++].size;
      } else {
        if (entry_.is_open || !has_come(entry_.end_due)) return;
        stop();
        return sink_.on_end(entry_.failure);
      }
    }
  }

  // If not, advance() will be called again when it may have.
  bool has_come(const Moment& moment) {
    if (!have_requests_begun(moment.after)) return false;
    const TimePoint now = Clock::now();
    if (!due_) {
      // Time spent waiting for the client moves all that follows, so that the gaps stay.
      if (std::exchange(has_waited_, false)) start_ = std::max(start_, now - moment.time);
      due_ = player_.timing == Timing::recorded ? std::max(now, start_ + moment.time) : now;
      *due_ += moment.delay;
      start_ += moment.delay;
    }
    if (now < *due_) {
      wake_.start_at(*due_);
      return false;
    }
    due_.reset();
    report_.last_heard = now;
    return true;
  }

  bool have_requests_begun(std::uint64_t last_order) {
    leave_queue();
    for (; awaited_ != nullptr && awaited_->entry->order <= last_order;
         awaited_ = awaited_->next_of_origin) {
      if (awaited_->is_used || has_given_up_) continue;
      place_in_queue_ = player_.waiting.emplace(awaited_, &continue_);
      if (!give_up_.is_running()) give_up_.start(player_.patience);
      has_waited_ = true;
      return false;
    }
    give_up_.cancel();
    has_given_up_ = false;
    return true;
  }

  void give_up_waiting() {
    player_.log.warn("replay: {} goes on, after waiting {} for the request of {}",
                     answer_.describe(), format_duration(player_.patience), awaited_->describe());
    has_given_up_ = true;
    advance();
  }

  void leave_queue() {
    if (place_in_queue_) player_.waiting.erase(*place_in_queue_);
    place_in_queue_.reset();
  }

  void stop() {
    is_over_ = true;
    leave_queue();
    continue_.cancel();
    wake_.cancel();
    give_up_.cancel();
  }

  Player& player_;
  const Answer& answer_;
  const Entry& entry_;
  HopReport& report_;
  Sink& sink_;

  const bool has_body_;
  bool has_head_to_send_;
  std::size_t next_piece_;
  std::size_t left_of_piece_ = 0;
  std::size_t offset_ = 0;
  bool is_paused_ = false;
  bool is_over_ = false;

  TimePoint start_ = Clock::now();
  std::optional<TimePoint> due_;
  const Answer* awaited_;  // the first whose request may not have begun
  std::optional<decltype(Player::waiting)::iterator> place_in_queue_;
  bool has_waited_ = false;
  bool has_given_up_ = false;

  Deferred continue_;
  Timer wake_;
  Timer give_up_;
};

}  // namespace

void Player::announce(const Answer& answer) {
  const auto [first, last] = waiting.equal_range(&answer);
  std::for_each(first, last, [](const auto& waiter) { waiter.second->schedule(); });
}

std::unique_ptr<Transfer> play(Player& player, const Answer& answer, const StageInput& input,
                               Sink& sink) {
  return std::make_unique<Playback>(player, answer, input, sink);
}

}  // namespace exec_server::recording
