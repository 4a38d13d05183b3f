#include "http_runner/recording/record/record_stage.h"

#include "http_runner/recording/format/http_text.h"
#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "support/text.h"

namespace exec_server::recording {

class RecordStage::Capture final : public Relay {
 public:
  Capture(RecordStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        report_(input.report),
        request_(input.request),
        policy_(input.route.policy),
        origin_(stage.origins_.try_emplace(request_.url.origin()).first) {
    entry_.order = last_awaited_ = origin_->second.last_order = ++stage.last_order_;
    ++origin_->second.captures;
    entry_.started = std::chrono::system_clock::now();
    entry_.request = request_;
    const std::string_view body = std::exchange(entry_.request.body, {}).bytes();
    entry_.has_any_request_body = refuse_to_hold(body.size(), 0).has_value();
    if (!entry_.has_any_request_body) entry_.set_request_body(body);
    offer_only_decodable_codings(request_.headers);
    inner_ = stage.next_.start(input.with(request_), *this);
  }

  ~Capture() override {
    close(std::nullopt, true);
    inner_.reset();
    if (--origin_->second.captures == 0) stage_.origins_.erase(origin_);
  }

  void cancel(const Failure& reason) override {
    // These say nothing about the origin, which for all we know would have gone on.
    const bool has_left = reason.kind == ErrorKind::cancelled || reason.kind == ErrorKind::shutdown;
    Relay::cancel(reason);
    close(has_left ? std::nullopt : std::optional(reason), has_left);
  }

  void on_head(ResponseHead head) override {
    entry_.head = head;
    entry_.head_due.time = Clock::now() - start_;
    // A coding that is still named here was not undone below, whatever the request asked for.
    entry_.is_raw =
        !entry_.request.decompress || find_header(head.headers, "content-encoding") != nullptr;
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (entry_.not_recorded.empty()) keep(bytes);
    sink_.on_data(bytes);
  }

  void on_end(std::optional<Failure> failure) override {
    close(failure, false);
    sink_.on_end(std::move(failure));
  }

 private:
  Moment now() {
    Moment moment{.time = Clock::now() - start_};
    if (origin_->second.last_order > last_awaited_) {
      moment.after = last_awaited_ = origin_->second.last_order;
    }
    return moment;
  }

  // Counts `more` bytes of a body that has `size` already, or says why they cannot be kept.
  std::optional<std::string> refuse_to_hold(std::size_t more, std::size_t size) {
    const RecordingLimits& limits = stage_.limits_;
    if (size + more > limits.body) {
      std::string cause = "it is larger than the limit of " + format_size(limits.body);
      stage_.log_.warn("not recording a body of request {} to {}: {}", entry_.order, origin_->first,
                       cause);
      return cause;
    }
    if (stage_.held_bytes_ + more > limits.memory) {
      std::string cause = "the bodies under way passed the limit of " + format_size(limits.memory);
      stage_.recorder_.report_loss(1, cause);
      return cause;
    }
    stage_.held_bytes_ += more;
    return std::nullopt;
  }

  void keep(std::string_view bytes) {
    if (auto cause = refuse_to_hold(bytes.size(), entry_.body.size())) {
      entry_.not_recorded = std::move(*cause);
      stage_.held_bytes_ -= entry_.body.size() + entry_.pieces.size() * sizeof(Piece);
      entry_.body = Buffer();
      entry_.pieces = std::vector<Piece>();
      return;
    }
    entry_.body.append(bytes);
    if (entry_.pieces.size() == stage_.limits_.pieces) {
      entry_.pieces.back().size += bytes.size();
      return;
    }
    stage_.held_bytes_ += sizeof(Piece);
    entry_.pieces.push_back({bytes.size(), now()});
  }

  // A client may leave between the last byte and the end.
  bool has_whole_response() const {
    if (entry_.head.status == 0) return false;
    const std::string* length = find_header(entry_.head.headers, "content-length");
    return !can_have_body(entry_.request.method, entry_.head.status) ||
           (length != nullptr && parse_unsigned(*length) == entry_.body.size());
  }

  void close(const std::optional<Failure>& failure, bool has_client_left) {
    if (std::exchange(is_closed_, true)) return;
    stage_.held_bytes_ -=
        entry_.request_body.size() + entry_.body.size() + entry_.pieces.size() * sizeof(Piece);
    if (failure && failure->is_invalid_params) return;  // it never became a request
    entry_.is_open = has_client_left && !has_whole_response();
    entry_.end_due = now();
    if (entry_.is_open) entry_.end_due.after = 0;
    if (entry_.head.status == 0) entry_.head_due.time = entry_.end_due.time;
    entry_.failure = failure;
    entry_.was_sent = report_.was_sent;
    stage_.recorder_.add(std::move(entry_), std::move(policy_));
  }

  RecordStage& stage_;
  const HopReport& report_;
  Request request_;  // as it is sent; the entry has it as the client made it
  std::shared_ptr<const policy::Policy> policy_;
  std::map<std::string, Origin>::iterator origin_;
  const TimePoint start_ = Clock::now();
  Entry entry_;
  std::uint64_t last_awaited_ = 0;
  bool is_closed_ = false;
};

RecordStage::RecordStage(Log& log, const RecordingOptions& options, Stage& next,
                         const RecordingLimits& limits)
    : log_(log),
      next_(next),
      limits_(limits),
      recorder_(log, options, limits.memory),
      last_order_(recorder_.last_order()) {}

std::unique_ptr<Transfer> RecordStage::start(const StageInput& input, Sink& sink) {
  return std::make_unique<Capture>(*this, input, sink);
}

}  // namespace exec_server::recording
