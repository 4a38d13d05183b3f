#include "http_runner/recording/replay/playback.h"

#include <list>

#include "http_runner/recording/http_text.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kSliceSize = 256 * kKiB;
// Other clients are waiting for the loop.
constexpr int kMaxStepsAtOnce = 64;

// The recorded head, with the headers that describe the body made true.
ResponseHead head_to_serve(const Entry& entry, int status, bool has_body, std::ptrdiff_t growth) {
  ResponseHead head = entry.head;
  if (std::exchange(head.status, status) != status) head.status_text = "OK";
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
  if (length && has_body) *length += static_cast<std::uint64_t>(growth);
  for (Header& header : headers) {
    if (header.name == "content-length" && length) header.value = std::to_string(*length);
  }
  remove_header(headers, length ? "transfer-encoding" : "content-length");
  return head;
}

class Playback final : public Transfer {
 public:
  Playback(Player& player, const Answer& answer, const Conversation& caller,
           const StageInput& input, Sink& sink)
      : player_(player),
        answer_(answer),
        entry_(*answer.entry),
        report_(input.report),
        sink_(sink),
        status_(status_to_serve(entry_, input.request)),
        has_body_(can_have_body(input.request.method, status_)),
        has_head_to_send_(entry_.head.status != 0),
        next_piece_(has_body_ ? 0 : entry_.pieces.size()),
        rewriter_(answer.conversation->rewriter_for(caller)),
        next_begun_(answer.next_of_origin),
        continue_(player.loop, input.call.guarded([this] { advance(); })),
        wake_(player.loop, input.call.guarded([this] { advance(); })),
        warning_(player.loop, input.call.guarded([this] { warn_of_waiting(); })) {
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
        sink_.on_head(head_to_serve(entry_, status_, has_body_, growth()));
      } else if (offset_ < piece_end_) {
        if (is_paused_) return;
        const std::string_view slice = take_slice();
        bytes += slice.size();
        report_.last_heard = Clock::now();
        if (!slice.empty()) sink_.on_data(slice);
      } else if (next_piece_ < entry_.pieces.size()) {
        if (!has_come(entry_.pieces[next_piece_].due)) return;
        const std::size_t start = piece_end_;
        piece_end_ += entry_.pieces[next_piece_++].size;
        // As late as this, because a standing stream speaks of requests that began after it.
        std::ranges::move(rewriter_(start, piece_end_), std::back_inserter(substitutions_));
      } else {
        if (entry_.is_open || !has_come(entry_.end_due)) return;
        stop();
        return sink_.on_end(entry_.failure);
      }
    }
  }

  // What rewriting adds to the size of the body.
  std::ptrdiff_t growth() const {
    std::ptrdiff_t total = 0;
    for (const Substitution& change : rewriter_(0, entry_.body.size())) {
      total += std::ssize(change.text) - static_cast<std::ptrdiff_t>(change.end - change.start);
    }
    return total;
  }

  // The next bytes of the piece. A substitution may reach into the pieces after it.
  std::string_view take_slice() {
    const std::size_t end = std::min(piece_end_, offset_ + kSliceSize);
    const auto take_until = [&](std::size_t stop) {
      const std::size_t start = std::exchange(offset_, std::max(offset_, stop));
      return entry_.body.view().substr(start, offset_ - start);
    };
    if (substitutions_.empty() || substitutions_.front().start >= end) return take_until(end);
    rewritten_.clear();
    for (; !substitutions_.empty() && substitutions_.front().start < end;
         substitutions_.pop_front()) {
      const Substitution& change = substitutions_.front();
      if (change.end <= offset_) continue;  // it was in an event that is left out
      rewritten_.append(take_until(change.start)).append(change.text);
      offset_ = change.end;
    }
    return rewritten_.append(take_until(end));
  }

  // If not, advance() will be called again when it may have.
  bool has_come(const Moment& moment) {
    if (&moment != &entry_.head_due && std::exchange(moment_, &moment) != &moment)
      awaited_ = answer_.awaited_at(moment, next_begun_);
    if (!have_requests_begun()) return false;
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

  bool have_requests_begun() {
    leave_queue();
    const auto hurried = player_.hurried.find(&answer_);
    if (hurried != player_.hurried.end() && offset_ <= hurried->second) awaited_.clear();
    for (; !awaited_.empty(); awaited_.pop_back()) {
      const Answer& awaited = *awaited_.back();
      if (awaited.is_used) continue;
      place_in_queue_ = player_.waiting.emplace(&awaited, &continue_);
      // So that it can be woken when it is hurried.
      if (answer_.conversation->is_standing_stream())
        own_place_ = player_.waiting.emplace(&answer_, &continue_);
      if (awaited.asker != nullptr && awaited.asker != &answer_) {
        const auto [place, is_new] =
            player_.hurried.try_emplace(awaited.asker, awaited.question_offset);
        if (is_new || place->second < awaited.question_offset) player_.announce(*awaited.asker);
        place->second = std::max(place->second, awaited.question_offset);
      }
      if (!warning_.is_running()) warning_.start(player_.silence);
      has_waited_ = true;
      return false;
    }
    warning_.cancel();
    return true;
  }

  // A guess must not hang a test.
  void warn_of_waiting() {
    const std::string awaited = awaited_.back()->describe();
    std::erase_if(awaited_, [&](const Answer* other) {
      return other->is_used ||
             answer_.conversation->need_of(answer_, *moment_, *other) != Need::sure;
    });
    player_.log.warn("replay: {} has waited {} for the request of {}, and goes on {}",
                     answer_.describe(), format_duration(player_.silence), awaited,
                     awaited_.empty() ? "without it" : "waiting");
    if (awaited_.empty()) advance();
  }

  void leave_queue() {
    for (auto* place : {&place_in_queue_, &own_place_}) {
      if (*place) player_.waiting.erase(**place);
      place->reset();
    }
  }

  void stop() {
    is_over_ = true;
    leave_queue();
    continue_.cancel();
    wake_.cancel();
    warning_.cancel();
  }

  Player& player_;
  const Answer& answer_;
  const Entry& entry_;
  HopReport& report_;
  Sink& sink_;

  const int status_;
  const bool has_body_;
  bool has_head_to_send_;
  std::size_t next_piece_;
  std::size_t piece_end_ = 0;
  std::size_t offset_ = 0;
  bool is_paused_ = false;
  bool is_over_ = false;

  Rewriter rewriter_;
  std::list<Substitution> substitutions_;
  std::string rewritten_;

  TimePoint start_ = Clock::now();
  std::optional<TimePoint> due_;
  const Answer* next_begun_;  // the first request that no moment has covered
  const Moment* moment_ = nullptr;
  Answers awaited_;  // by that moment
  std::optional<decltype(Player::waiting)::iterator> place_in_queue_;
  std::optional<decltype(Player::waiting)::iterator> own_place_;
  bool has_waited_ = false;

  Deferred continue_;
  Timer wake_;
  Timer warning_;
};

}  // namespace

void Player::announce(const Answer& answer) {
  const auto [first, last] = waiting.equal_range(&answer);
  std::for_each(first, last, [](const auto& waiter) { waiter.second->schedule(); });
}

int status_to_serve(const Entry& entry, const Request& request) {
  // With no body in it and no condition in its own request, it is a stub that means what it says.
  const bool is_from_cache =
      !entry.body.empty() || !entry.not_recorded.empty() || is_conditional(entry.request.headers);
  return entry.head.status == 304 && is_from_cache && !is_conditional(request.headers)
             ? 200
             : entry.head.status;
}

std::unique_ptr<Transfer> play(Player& player, const Answer& answer, const Conversation& caller,
                               const StageInput& input, Sink& sink) {
  return std::make_unique<Playback>(player, answer, caller, input, sink);
}

}  // namespace exec_server::recording
