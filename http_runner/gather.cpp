#include "http_runner/gather.h"

#include "http_runner/shortage.h"
#include "support/buffer.h"

namespace exec_server {
namespace {

// It is also the source of a body that was too large: what was gathered, and then the rest.
class Gathering final : public Relay, BodySource::Reader, BodySource {
 public:
  Gathering(EventLoop& loop, const StageInput& input, Sink& sink, Appetite appetite,
            StartBelow next)
      : Relay(sink),
        loop_(loop),
        input_(input),
        source_(*input.request.body.source()),
        appetite_(std::move(appetite)),
        next_(std::move(next)),
        memory_(input.call.memory),
        read_(loop, input.call.guarded([this] { read(); })) {
    source_.set_reader(this);
    read_.schedule();
  }
  ~Gathering() override {
    inner_.reset();
    source_.set_reader(nullptr);
  }

  void cancel(const Failure& reason) override {
    read_.cancel();
    Relay::cancel(reason);
  }

 private:
  void read() {
    const std::string_view piece = source_.available();
    if (gathered_.size() + piece.size() > appetite_.limit)
      return go_on(Body(*this, input_.request.body.length()));
    if (!memory_.try_resize(gathered_.size() + piece.size()))
      return fail(loop_, input_.call, out_of_memory(input_.call.memory));
    gathered_.append(piece);
    const bool is_enough = appetite_.is_enough && appetite_.is_enough(piece);
    source_.consume(piece.size());
    if (is_enough && !gathered_.empty()) return go_on(Body(*this, input_.request.body.length()));
    if (!source_.available().empty()) return read_.schedule();
    if (source_.has_ended()) go_on(gathered_.view());
  }

  void go_on(Body body) {
    request_ = input_.request;
    request_.body = body;
    appetite_ = {};
    set_inner(next_(input_.with(request_), sink_));
  }

  void on_body_ready() override {
    if (!inner_ && !is_cancelled_ && !has_failed()) read_.schedule();
    if (reader_ != nullptr) reader_->on_body_ready();
  }

  bool is_replaying() const { return consumed_ < gathered_.size(); }
  void set_reader(BodySource::Reader* reader) override { reader_ = reader; }
  std::string_view available() const override {
    return is_replaying() ? gathered_.view().substr(consumed_) : source_.available();
  }
  void consume(std::size_t count) override {
    if (!is_replaying()) source_.consume(count);
    consumed_ += count;
    if (is_replaying()) return;
    gathered_ = Buffer();
    memory_.resize(0);
  }
  std::uint64_t consumed() const override { return consumed_; }
  bool has_ended() const override { return !is_replaying() && source_.has_ended(); }

  EventLoop& loop_;
  const StageInput input_;
  BodySource& source_;
  Appetite appetite_;
  StartBelow next_;
  Buffer gathered_;
  Lease memory_;
  Request request_;
  BodySource::Reader* reader_ = nullptr;
  std::uint64_t consumed_ = 0;
  Deferred read_;
};

}  // namespace

std::unique_ptr<Transfer> gather_body(EventLoop& loop, const StageInput& input, Sink& sink,
                                      Appetite appetite, StartBelow next) {
  const Body& body = input.request.body;
  if (body.source() == nullptr || input.request.kind != RequestKind::ordinary ||
      (body.length() > appetite.limit && !appetite.is_enough))
    return next(input, sink);
  return std::make_unique<Gathering>(loop, input, sink, std::move(appetite), std::move(next));
}

}  // namespace exec_server
