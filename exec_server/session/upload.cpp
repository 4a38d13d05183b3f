#include "exec_server/session/upload.h"

#include <fmt/core.h>

#include "http_runner/shortage.h"
#include "protocol/base64.h"
#include "protocol/http_messages.h"

namespace exec_server {
namespace {

Failure broken_upload(const std::string& cause) {
  return {ErrorKind::protocol, "the upload is broken: " + cause};
}

}  // namespace

Upload::Upload(Outbox& outbox, Quota& memory, Dialect dialect, std::string request_id,
               std::optional<std::uint64_t> length, std::size_t window)
    : Source(outbox),

      dialect_(dialect),
      request_id_(std::move(request_id)),
      length_(length),
      window_(window),
      memory_(memory) {}

std::optional<Failure> Upload::add(const UploadDelta& delta) {
  if (has_ended_) return broken_upload("a delta follows the one with `done`");
  if (delta.seq != ++seq_)
    return broken_upload(fmt::format("a delta has `seq` {} where {} was due", delta.seq, seq_));

  if (start_ >= bytes_.size() - start_) bytes_.drop_front(std::exchange(start_, 0));
  const std::size_t before = bytes_.size();
  // One that is far too large is not even decoded.
  const bool may_fit = delta.base64.size() <= base64_size(window_);
  if (const auto error = may_fit ? decode_base64(delta.base64, bytes_) : std::nullopt) {
    return broken_upload("`deltaBase64` is invalid: " + error->message);
  }
  received_ += bytes_.size() - before;
  if (!may_fit || received_ > window_ + credited_)
    return broken_upload("the client sent more than its credit");
  if (length_ && (received_ > *length_ || (delta.is_last && received_ < *length_))) {
    return broken_upload(
        fmt::format("`contentLength` is {}, but {} bytes came", *length_, received_));
  }
  if (!memory_.try_resize(bytes_.size())) return out_of_memory(memory_.quota());

  has_ended_ = delta.is_last;
  if (reader_ != nullptr) reader_->on_body_ready();
  return std::nullopt;
}

std::string_view Upload::available() const {
  std::string_view bytes = bytes_.view().substr(start_);
  // With its last byte the origin would take the body for whole, and only `done` says that it is.
  if (!has_ended_ && received_ == length_ && !bytes.empty()) bytes.remove_suffix(1);
  return bytes;
}

void Upload::consume(std::size_t count) {
  start_ += count;
  consumed_ += count;
  if (start_ == bytes_.size()) {
    bytes_ = Buffer();
    start_ = 0;
    memory_.resize(0);
  }
  // In batches, which cannot stall the client: it still has the rest of the window.
  if (!has_ended_ && consumed_ - credited_ >= window_ / 4) outbox_.request_turn(*this, 0);
}

void Upload::take_turn() {
  outbox_.send(upload_credit_message(dialect_, request_id_, consumed_ - credited_));
  credited_ = consumed_;
}

}  // namespace exec_server
