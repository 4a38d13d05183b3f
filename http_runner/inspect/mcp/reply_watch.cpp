#include "http_runner/inspect/mcp/reply_watch.h"

#include "http_runner/decode/decoder.h"
#include "http_runner/inspect/mcp/request_reader.h"
#include "protocol/event_stream.h"
#include "support/json/damage.h"

namespace exec_server::mcp {
namespace {

// Cuts a response into its messages: the events of a stream, or else the whole body.
class MessageWatch : public Relay {
 protected:
  MessageWatch(const StageInput& input, Sink& sink, std::size_t limit)
      : Relay(sink), limit_(limit), memory_(input.call.memory) {}

  // Empty for one that was too large to hold.
  virtual void on_message(std::string_view text) = 0;

  void cut(std::string_view bytes) {
    while (has_events_) {
      const std::string_view end = bytes.substr(0, cutter_.read_to_end_of_part(bytes));
      if (end.empty()) break;
      bytes.remove_prefix(end.size());
      hold(end);
      end_message();
    }
    hold(bytes);
  }
  void end_message() {
    const std::string text = std::exchange(held_, {});
    memory_.resize(0);
    is_skipping_ = false;
    on_message(text);
  }
  bool is_between_messages() const { return held_.empty() && !is_skipping_; }

  bool has_events_ = false;

 private:
  void hold(std::string_view bytes) {
    const std::size_t size = held_.size() + bytes.size();
    is_skipping_ = is_skipping_ || size > limit_ || !memory_.try_resize(size);
    is_skipping_ ? held_.clear() : static_cast<void>(held_.append(bytes));
  }

  std::size_t limit_;
  EventCutter cutter_;
  std::string held_;
  bool is_skipping_ = false;
  Lease memory_;
};

class ReplyWatch final : public MessageWatch {
 public:
  ReplyWatch(const StageInput& input, Sink& sink, std::size_t count, const StartBelow& start_below)
      : MessageWatch(input, sink, kMaxMessageSize),
        report_(input.report),
        awaited_(count),
        decoder_memory_(input.call.memory) {
    report_.mcp_outcome = "cancelled";  // unless something else happens first
    inner_ = start_below(input, *this);
  }

  void on_head(ResponseHead head) override {
    has_events_ = is_event_stream(head.headers);
    decoder_ = Decoder::for_headers(head.headers);
    if (head.status / 100 != 2) give_up("rpc_error");
    if (head.status == 202) give_up("");  // the reply comes in another response
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (awaited_ > 0) decoder_ ? decode(bytes) : cut(bytes);
    sink_.on_data(bytes);
  }

  void on_end(std::optional<Failure> failure) override {
    if (awaited_ > 0 && !failure && !is_between_messages()) end_message();
    // A server ends the stream of a call that its client has cancelled.
    if (awaited_ > 0 && (failure || !has_events_)) give_up("rpc_error");
    sink_.on_end(std::move(failure));
  }

 private:
  void decode(std::string_view bytes) {
    std::array<char, 16 * kKiB> plain{};
    std::size_t count = 0;
    do {
      const auto made = decoder_->decode(bytes, plain);
      count = made ? *made : 0;
      decoded_ += count;
      if (!made || decoded_ > kMaxMessageSize ||
          !decoder_memory_.try_resize(decoder_->memory_size()))
        return give_up("");
      cut({plain.data(), count});
    } while (awaited_ > 0 && (!bytes.empty() || count == plain.size()));
  }

  void on_message(std::string_view text) override {
    if (awaited_ == 0) return;
    if (text.empty()) return give_up("");
    std::string json(without_byte_order_mark(text));
    if (has_events_) json = event_data_in_place(json);
    if (trim(json).empty()) return;
    replace_lone_surrogates(json);
    const std::size_t size = json.size();
    const bool is_batch = trim(json).starts_with('[');
    json.append(JsonReader::kPadding, ' ');
    static thread_local std::array readers{
        JsonReader({.unread_level = 3, .allows_huge_numbers = true}),
        JsonReader({.unread_level = 4, .allows_huge_numbers = true})};
    JsonReader& reader = readers.at(is_batch ? 1 : 0);
    if (const auto root = reader.parse_padded({json.data(), size})) {
      if (!is_batch) take(**root);
      for (const JsonValue& message : is_batch ? **root : kAbsentJson) {
        take(message);
      }
    }
    if (size > 64 * kKiB) reader.shrink();
  }

  // A batch has the outcome of its worst call.
  void take(const JsonValue& message) {
    const bool is_error = message["error"].is(JsonType::object);
    if (awaited_ == 0 || (!is_error && message.find("result") == nullptr)) return;
    if (message["result"]["isError"].is_true() && worst_ == "ok") worst_ = "tool_error";
    if (is_error) worst_ = "rpc_error";
    if (--awaited_ > 0) return;
    report_.mcp_outcome = worst_;
    report_.has_mcp_replies = true;
  }

  void give_up(std::string_view outcome) {
    awaited_ = 0;
    report_.mcp_outcome = outcome;
  }

  HopReport& report_;
  std::size_t awaited_;
  std::string_view worst_ = "ok";
  std::unique_ptr<Decoder> decoder_;
  std::size_t decoded_ = 0;
  Lease decoder_memory_;
};

class EndpointWatch final : public MessageWatch {
 public:
  EndpointWatch(EventLoop& loop, const StageInput& input, Sink& sink, const StartBelow& start_below)
      : MessageWatch(input, sink, 2 * kMaxUrlSize), loop_(loop), input_(input) {
    inner_ = start_below(input, *this);
  }

  void on_head(ResponseHead head) override {
    has_events_ = head.status / 100 == 2 && is_event_stream(head.headers);
    sink_.on_head(std::move(head));
  }
  void on_data(std::string_view bytes) override {
    if (has_events_) cut(bytes);
    sink_.on_data(bytes);
    send_refusals();
  }
  void on_end(std::optional<Failure> failure) override {
    self_.reset();
    covers_.clear();
    sink_.on_end(std::move(failure));
  }
  void resume() override {
    Relay::resume();
    if (self_ && !refusals_.empty()) sender()("");
  }

 private:
  void on_message(std::string_view event) override {
    constexpr std::size_t kMostEndpoints = 8;
    if (event_type(event) != "endpoint") return;
    const auto url = parse_url(trim(event_data_in_place(event)), &input_.request.url);
    // Clients refuse another host, and one origin must not hinder requests to another.
    if (!url || url->host != input_.request.url.host) return;
    if (!self_) self_ = std::make_shared<EndpointWatch*>(this);
    if (covers_.size() == kMostEndpoints) covers_.erase(covers_.begin());
    covers_.push_back(input_.route.judge->cover_endpoint(*url, sender()));
  }

  Judge::SendEvent sender() {
    return [post = loop_.poster(), weak = std::weak_ptr(self_)](std::string event) {
      post([weak, event = std::move(event)] {
        const auto self = weak.lock();
        if (self) (*self)->input_.call.run([&] { (*self)->add_refusal(event); });
      });
    };
  }

  void add_refusal(const std::string& event) {
    // A client that has left this much unread is not waiting for more.
    if (refusals_.size() < kMiB) refusals_ += event;
    send_refusals();
  }
  void send_refusals() {
    if (refusals_.empty() || is_paused_ || is_cancelled_ || !is_between_messages()) return;
    sink_.on_data(std::exchange(refusals_, {}));
  }

  EventLoop& loop_;
  const StageInput input_;
  std::vector<std::shared_ptr<void>> covers_;
  std::string refusals_;
  std::shared_ptr<EndpointWatch*> self_;
};

}  // namespace

std::unique_ptr<Transfer> watch_replies(const StageInput& input, Sink& sink, std::size_t count,
                                        const StartBelow& start_below) {
  return std::make_unique<ReplyWatch>(input, sink, count, start_below);
}

std::unique_ptr<Transfer> watch_for_endpoint(EventLoop& loop, const StageInput& input, Sink& sink,
                                             const StartBelow& start_below) {
  return std::make_unique<EndpointWatch>(loop, input, sink, start_below);
}

}  // namespace exec_server::mcp
