#include "http_runner/recording/record/record_stage.h"

#include "http_runner/recording/conversation/websocket/transcript.h"
#include "http_runner/recording/record/captured_body.h"
#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "protocol/event_stream.h"
#include "support/text.h"

namespace exec_server::recording {

// It is also the source of a streamed upload, which it copies as the stage below takes it.
class RecordStage::Capture final : public Relay, BodySource, BodySource::Reader {
 public:
  Capture(RecordStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        input_(input),
        request_(input.request),
        policy_(input.route.policy),
        origin_(stage.origins_.try_emplace(request_.url.origin()).first),
        request_body_(stage.recorder_, input.call.memory),
        body_(stage.recorder_, input.call.memory),
        memory_(input.call.memory) {
    entry_.order = last_awaited_ = origin_->second.last_order = ++stage.last_order_;
    ++origin_->second.captures;
    entry_.started = std::chrono::system_clock::now();
    entry_.request = request_;
    entry_.request.body = {};
    entry_.has_any_request_body = request_.kind != RequestKind::ordinary;
    count_memory();
    offer_only_decodable_codings(request_.headers);
    if (request_.kind == RequestKind::upgrade) {
      remove_header(request_.headers, "sec-websocket-extensions");
      transcript_.emplace(stage.limits_.body);
    }
  }

  ~Capture() override {
    close(std::nullopt, true);
    inner_.reset();
    if (upload_ != nullptr) upload_->set_reader(nullptr);
    if (--origin_->second.captures == 0) stage_.origins_.erase(origin_);
  }

  void begin() {
    if (stage_.held_.empty() && !stage_.recorder_.is_behind()) return send();
    place_among_held_ = stage_.held_.insert(stage_.held_.end(), this);
  }

  void release() {
    leave_held();
    input_.call.run([this] {
      if (!inner_) return send();
      if (!is_paused_) inner_->resume();
      on_body_ready();
    });
  }

  void resume() override {
    is_paused_ = false;
    if (!place_among_held_ || !inner_) Relay::resume();
  }

  void cancel(const Failure& reason) override {
    // These say nothing about the origin, which for all we know would have gone on.
    const bool has_left = reason.kind == ErrorKind::cancelled || reason.kind == ErrorKind::shutdown;
    Relay::cancel(reason);
    close(has_left ? std::nullopt : std::optional(reason), has_left);
  }

  void on_head(ResponseHead head) override {
    entry_.head = head;
    if (!request_.keeps_spellings) forget_spellings(entry_.head.headers);
    entry_.head_due.time = Clock::now() - start_;
    // A coding that is still named here was not undone below, whatever the request asked for.
    entry_.is_raw =
        !entry_.request.decompress || find_header(head.headers, "content-encoding") != nullptr;
    if (request_.kind == RequestKind::tunnel) {
      entry_.not_recorded = "it is a tunnel";
      stage_.log_.warn("not recording the tunnel to {}:{}, so it will be a miss in replay",
                       request_.url.host, request_.url.port);
    }
    if (is_event_stream(head.headers) || entry_.is_websocket())
      stage_.recorder_.note_credentials(head.headers);
    count_memory();
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (entry_.not_recorded.empty())
      entry_.is_websocket() ? keep_messages(false, bytes) : keep_response(bytes);
    sink_.on_data(bytes);
  }

  void on_eof() override {
    has_origin_left_first_ = upload_ != nullptr && !upload_->has_ended();
    sink_.on_eof();
  }

  void on_end(std::optional<Failure> failure) override {
    close(failure, false);
    sink_.on_end(std::move(failure));
  }

 private:
  void send() {
    keep_request(request_.body.bytes());
    if (request_.body.source() != nullptr && (transcript_ || !entry_.has_any_request_body)) {
      upload_ = request_.body.source();
      upload_->set_reader(this);
      request_.body = Body(*this, request_.body.length());
    }
    start_inner(stage_.next_, input_.with(request_));
  }

  void set_reader(BodySource::Reader* reader) override { reader_ = reader; }
  std::string_view available() const override {
    return place_among_held_ ? "" : upload_->available();
  }
  std::uint64_t consumed() const override { return upload_->consumed(); }
  bool has_ended() const override {
    return upload_->has_ended() && (!place_among_held_ || upload_->available().empty());
  }
  void consume(std::size_t count) override {
    const std::string_view bytes = upload_->available().substr(0, count);
    entry_.is_websocket() ? keep_messages(true, bytes) : keep_request(bytes);
    upload_->consume(count);
    hold_if_behind();
  }
  void on_body_ready() override {
    if (reader_ != nullptr) reader_->on_body_ready();
  }

  void hold_if_behind() {
    if (place_among_held_ || is_closed_ || !inner_ || !stage_.recorder_.is_behind()) return;
    place_among_held_ = stage_.held_.insert(stage_.held_.end(), this);
    inner_->pause();
  }

  void leave_held() {
    if (place_among_held_) stage_.held_.erase(*place_among_held_);
    place_among_held_.reset();
  }

  Moment now() {
    Moment moment{.time = Clock::now() - start_};
    if (origin_->second.last_order > last_awaited_)
      moment.after = last_awaited_ = origin_->second.last_order;
    return moment;
  }

  void count_memory() {
    memory_.resize(2 * entry_.request.memory_size() + memory_size(entry_.head.headers) +
                   entry_.pieces.capacity() * sizeof(Piece) +
                   entry_.messages.capacity() * (sizeof(RecordedMessage) + sizeof(std::size_t)) +
                   (transcript_ ? transcript_->memory_size() : 0));
  }

  // Says why the bytes cannot be kept, and then keeps none of the body.
  std::string keep(CapturedBody& body, std::string_view bytes) {
    if (body.size() + bytes.size() <= stage_.limits_.body) {
      body.append(bytes);
      return "";
    }
    return give_up(body, "it is larger than the limit of " + format_size(stage_.limits_.body));
  }

  std::string give_up(CapturedBody& body, std::string cause) {
    body.discard();
    stage_.log_.warn("not recording a body of request {} to {}: {}", entry_.order, origin_->first,
                     cause);
    return cause;
  }

  void keep_request(std::string_view bytes) {
    if (entry_.has_any_request_body || is_closed_) return;
    entry_.has_any_request_body = !keep(request_body_, bytes).empty();
  }

  void keep_response(std::string_view bytes) {
    entry_.not_recorded = keep(body_, bytes);
    if (!entry_.not_recorded.empty()) {
      entry_.pieces = std::vector<Piece>();
    } else if (entry_.pieces.size() == stage_.limits_.pieces) {
      entry_.pieces.back().size += bytes.size();
    } else {
      entry_.pieces.push_back({bytes.size(), now()});
    }
    count_memory();
    hold_if_behind();
  }

  // Their data goes into the body, one after another, so that it can be spooled.
  void keep_messages(bool is_sent, std::string_view bytes) {
    if (!transcript_ || is_closed_) return;
    std::vector<RecordedMessage>& messages = entry_.messages;
    std::string& lack = entry_.not_recorded;
    if (const auto error = transcript_->read(is_sent, bytes, messages)) {
      lack = give_up(body_, error->message);
    } else if (messages.size() > stage_.limits_.messages) {
      lack = give_up(body_, fmt::format("it has more than {} messages", stage_.limits_.messages));
    }
    while (lack.empty() && message_sizes_.size() < messages.size()) {
      RecordedMessage& message = messages[message_sizes_.size()];
      message.time = Clock::now() - start_;
      message_sizes_.push_back(message.data.size());
      lack = keep(body_, std::exchange(message.data, {}));
    }
    if (!lack.empty()) {
      messages = std::vector<RecordedMessage>();
      transcript_.reset();
    }
    count_memory();
    hold_if_behind();
  }

  // After a close, or once the client has gone, it is chance how the connection ends.
  void settle_socket_end() {
    const bool is_closed = transcript_ && transcript_->is_closed();
    if (is_closed || has_origin_left_first_ || (upload_ != nullptr && upload_->has_ended()))
      entry_.failure.reset();
    entry_.is_open = !entry_.failure && (is_closed || !has_origin_left_first_);
    entry_.end_due.after = 0;
  }

  // A client may leave between the last byte and the end.
  bool has_whole_response() const {
    if (entry_.head.status == 0) return false;
    return !can_have_body(entry_.request.method, entry_.head.status) ||
           parse_unsigned(header_value(entry_.head.headers, "content-length")) == body_.size();
  }

  bool has_whole_request() const {
    return upload_ == nullptr || request_.body.length() == request_body_.size() ||
           (upload_->has_ended() && upload_->available().empty());
  }

  void close(const std::optional<Failure>& failure, bool has_client_left) {
    if (std::exchange(is_closed_, true)) return;
    leave_held();
    // None of these became a request to the origin.
    const bool is_void =
        !inner_ ||
        (failure && (failure->is_invalid_params || failure->kind == ErrorKind::replay_miss));
    // After an early answer, the rest of an upload is never seen.
    if (!has_whole_request()) entry_.has_any_request_body = true;
    if (is_void || entry_.has_any_request_body) request_body_.discard();
    if (is_void) return body_.discard();
    entry_.is_open = has_client_left && !has_whole_response();
    entry_.end_due = now();
    if (entry_.is_open) entry_.end_due.after = 0;
    if (entry_.head.status == 0) entry_.head_due.time = entry_.end_due.time;
    entry_.failure = failure;
    if (entry_.is_websocket()) settle_socket_end();
    entry_.was_sent = input_.report.was_sent;
    entry_.request_body = request_body_.take_tail();
    entry_.body = body_.take_tail();
    stage_.recorder_.add({std::move(entry_), request_body_.take_start(), body_.take_start(),
                          std::move(policy_), std::move(message_sizes_)});
    memory_.resize(0);
  }

  RecordStage& stage_;
  const StageInput input_;
  Request request_;  // as it is sent; the entry has it as the client made it
  std::shared_ptr<const policy::Policy> policy_;
  std::map<std::string, Origin>::iterator origin_;
  const TimePoint start_ = Clock::now();
  Entry entry_;
  CapturedBody request_body_;
  CapturedBody body_;
  std::optional<Transcript> transcript_;
  std::vector<std::size_t> message_sizes_;
  bool has_origin_left_first_ = false;
  Lease memory_;
  BodySource* upload_ = nullptr;
  BodySource::Reader* reader_ = nullptr;
  std::optional<std::list<Capture*>::iterator> place_among_held_;
  std::uint64_t last_awaited_ = 0;
  bool is_closed_ = false;
};

RecordStage::RecordStage(EventLoop& loop, Log& log, const RecordingOptions& options, Stage& next,
                         const RecordingLimits& limits)
    : log_(log),
      next_(next),
      limits_(limits),
      recorder_(log, options, limits.queue,
                [post = loop.poster(), self = std::weak_ptr(self_)] {
                  post([self] {
                    if (const auto stage = self.lock()) (*stage)->release_held();
                  });
                }),
      last_order_(recorder_.last_order()) {}

std::unique_ptr<Transfer> RecordStage::start(const StageInput& input, Sink& sink) {
  auto capture = std::make_unique<Capture>(*this, input, sink);
  capture->begin();
  return capture;
}

void RecordStage::release_held() {
  while (!held_.empty() && !recorder_.is_behind()) {
    held_.front()->release();
  }
}

}  // namespace exec_server::recording
