#include "http_runner/decode/decode_stage.h"

#include <array>

#include "http_runner/decode/response_codings.h"
#include "http_runner/relay.h"
#include "http_runner/shortage.h"
#include "support/buffer.h"
#include "support/rare.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kPieceSize = 32 * kKiB;
// A small input can hold gigabytes, and other clients are waiting for the loop.
constexpr int kMaxPiecesAtOnce = 16;
// A full account does not fail a healthy gzip stream.
constexpr std::size_t kSmallDecoder = 64 * kKiB;

class DecodingTransfer final : public Relay {
 public:
  DecodingTransfer(EventLoop& loop, const CallContext& call, const Request* request, Sink& sink,
                   const StartInner& start)
      : Relay(sink),
        loop_(loop),
        call_(call),
        request_(request),
        memory_(call.memory),
        continue_(loop, call.guarded([this] { decode_backlog(); })) {
    inner_ = start(*this);
  }

  void resume() override {
    is_paused_ = false;
    if (has_backlog_) {
      continue_.schedule();
    } else {
      inner_->resume();
    }
  }

  void cancel(const Failure& reason) override {
    continue_.cancel();
    has_backlog_ = false;
    Relay::cancel(reason);
  }

  void on_head(ResponseHead head) override {
    decoder_ = request_ != nullptr ? take_codings(head, request_->decompress, request_->headers)
                                   : take_codings(head, true, {});
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (!decoder_) return sink_.on_data(bytes);
    backlog_.append(bytes);
    if (!has_backlog_) decode_some();
  }

  void on_end(std::optional<Failure> failure) override {
    has_ended_ = true;
    failure_ = std::move(failure);
    if (!has_backlog_) finish();
  }

 private:
  void decode_backlog() {
    if (has_backlog_) decode_some();
    if (has_backlog_ || is_cancelled_ || has_failed()) return;
    if (has_ended_) return finish();
    if (!is_paused_) inner_->resume();
  }

  void decode_some() {
    std::array<char, kPieceSize> piece;  // the decoder fills it
    std::string_view input = backlog_.view();
    has_backlog_ = true;
    for (int count = 0; count < kMaxPiecesAtOnce && has_backlog_ && !is_paused_; ++count) {
      const auto size = decoder_->decode(input, piece);
      if (!size) return give_up({ErrorKind::decode, size.error().message});
      if (!hold_memory()) return give_up(out_of_memory(call_.memory));
      // Only a call that yields nothing shows that the decoder holds nothing back.
      has_backlog_ = *size > 0 || !input.empty();
      if (*size > 0) sink_.on_data({piece.data(), *size});
    }
    if (is_cancelled_) return;
    backlog_.drop_front(backlog_.size() - input.size());
    if (!has_backlog_) {
      backlog_ = Buffer();
      return;
    }
    inner_->pause();
    if (!is_paused_) continue_.schedule();
  }

  bool hold_memory() {
    const std::size_t size = decoder_->memory_size() + backlog_.capacity();
    if (size > kSmallDecoder) return memory_.try_resize(size);
    memory_.resize(size);
    return true;
  }

  void give_up(const Failure& failure) {
    release();
    has_backlog_ = false;
    fail(loop_, call_, failure);
  }

  void release() {
    decoder_.reset();
    backlog_ = Buffer();
    memory_.resize(0);
  }

  void finish() {
    continue_.cancel();
    if (!failure_ && decoder_ && !decoder_->is_complete()) {
      failure_ = Failure{ErrorKind::decode, "the compressed body ends before its data is complete"};
    }
    release();
    sink_.on_end(failure_.take());
  }

  EventLoop& loop_;
  const CallContext& call_;
  const Request* request_;  // null: undo all that we can
  Lease memory_;
  std::unique_ptr<Decoder> decoder_;
  Buffer backlog_;  // compressed; bounded because the origin is paused while it holds anything
  bool has_backlog_ = false;
  bool has_ended_ = false;
  Rare<Failure> failure_;
  Deferred continue_;
};

}  // namespace

std::unique_ptr<Transfer> DecodeStage::start(const StageInput& input, Sink& sink) {
  return std::make_unique<DecodingTransfer>(loop_, input.call, &input.request, sink,
                                            [&](Sink& inner) { return next_.start(input, inner); });
}

std::unique_ptr<Transfer> decoded(EventLoop& loop, const CallContext& call, Sink& sink,
                                  const StartInner& start) {
  return std::make_unique<DecodingTransfer>(loop, call, nullptr, sink, start);
}

}  // namespace exec_server
