#include "http_runner/redirect/redirect_stage.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "http_runner/redirect/redirect_rules.h"
#include "http_runner/relay.h"
#include "support/rare.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr int kMaxRedirects = 10;
// Reading a redirect's body lets its connection be used again, which is worth only so much.
constexpr std::size_t kMaxSkippedBytes = 64 * kKiB;
constexpr auto kMaxSkipTime = std::chrono::milliseconds(100);

Failure unneeded_body() { return {ErrorKind::cancelled, "the redirect's body was not needed"}; }

class RedirectingTransfer final : public Relay {
 public:
  RedirectingTransfer(EventLoop& loop, Log& log, Stage& next, const StageInput& input, Sink& sink)
      : Relay(sink),
        log_(log),
        next_(next),
        first_(input),
        request_(&input.request),
        move_on_(loop, input.call.guarded([this] {
          inner_->cancel(unneeded_body());
          follow();
        })) {
    inner_ = next_.start(input, *this);
  }

  ~RedirectingTransfer() override { inner_.reset(); }

  void cancel(const Failure& reason) override {
    move_on_.cancel();
    Relay::cancel(reason);
  }

  void on_head(ResponseHead head) override {
    auto next = next_hop(*request_, head);
    if (next && !*next) return sink_.on_head(std::move(head));
    if (!next) {
      failure_ = next.error();
    } else if (++redirects_ > kMaxRedirects) {
      failure_ = Failure{ErrorKind::too_many_redirects,
                         fmt::format("too many redirects (the limit is {})", kMaxRedirects)};
    } else {
      following_ = std::make_unique<Request>(std::move(**next));
    }
    skipped_bytes_ = 0;
    if (request_->body.source() == nullptr) return move_on_.start(kMaxSkipTime);
    // This hop must take no more of a body that the next one needs whole.
    inner_->cancel(unneeded_body());
    move_on_.start(Duration::zero());
  }

  void on_data(std::string_view bytes) override {
    if (!is_skipping()) return sink_.on_data(bytes);
    skipped_bytes_ += bytes.size();
    if (skipped_bytes_ <= kMaxSkippedBytes) return;
    inner_->pause();
    move_on_.start(Duration::zero());
  }

  void on_end(std::optional<Failure> failure) override {
    if (!is_skipping()) return sink_.on_end(std::move(failure));
    follow();
  }

 private:
  bool is_skipping() const { return move_on_.is_running(); }

  void follow() {
    move_on_.cancel();
    if (failure_) return sink_.on_end(failure_.take());
    inner_.reset();
    const std::unique_ptr<Request> owner_of_last = std::exchange(current_, std::move(following_));
    const Request& last = *std::exchange(request_, current_.get());
    HopReport& report = first_.report;
    report = {.redirected_to = &request_->url,
              .previous = std::make_unique<HopReport>(std::move(report)),
              .last_heard = Clock::now()};
    inner_ = next_.start(first_.with(*request_), *this);
    log_dropped_credentials(last);
  }

  // The origin's 401 would otherwise be a riddle.
  void log_dropped_credentials(const Request& last) const {
    std::vector<std::string> names = dropped_credentials(last, *request_);
    const HopReport& report = first_.report;
    for (const std::string& secret : report.previous->secrets) {
      if (!is_listed(report.secrets, secret)) names.push_back("the secret " + secret);
    }
    if (names.empty()) return;
    log_.info("a redirect from {} to {} dropped {}", last.url.origin(), request_->url.origin(),
              fmt::join(names, ", "));
  }

  Log& log_;
  Stage& next_;
  const StageInput first_;
  const Request* request_;
  std::unique_ptr<Request> current_;  // unless this is the first hop
  std::unique_ptr<Request> following_;
  Rare<Failure> failure_;
  int redirects_ = 0;
  std::size_t skipped_bytes_ = 0;
  Timer move_on_;
};

}  // namespace

std::unique_ptr<Transfer> RedirectStage::start(const StageInput& input, Sink& sink) {
  if (!input.request.follows_redirects) return next_.start(input, sink);
  return std::make_unique<RedirectingTransfer>(loop_, log_, next_, input, sink);
}

}  // namespace exec_server
