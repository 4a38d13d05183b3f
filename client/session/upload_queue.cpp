#include "client/session/upload_queue.h"

#include <fmt/core.h>

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxDeltaSize = 128 * kKiB;

}  // namespace

UploadQueue::UploadQueue(CallId id, std::string first_bytes, std::optional<std::uint64_t> length)
    : id_(id), length_(length), queued_(std::move(first_bytes)) {}

void UploadQueue::append(std::string_view bytes) {
  if (has_ended_ || state_ == State::closed) return;
  if (size() == 0) bytes.remove_prefix(send_some(bytes));
  queued_.append(bytes);
}

void UploadQueue::end() {
  has_ended_ = true;
  flush();
}

bool UploadQueue::wants_more() const {
  if (state_ == State::fresh) return size() <= kSmallBody;
  return state_ == State::gathering || size() == 0;
}

Result<UploadQueue::Plan, Error> UploadQueue::plan(const ServerInfo& server) {
  if (length_ && (size() > *length_ || (has_ended_ && size() < *length_))) {
    return Error(ErrorKind::invalid_request,
                 fmt::format("the body has {} bytes where {} were announced", size(), *length_),
                 false);
  }
  const std::uint64_t least = length_.value_or(size());
  const bool is_small =
      (length_ || has_ended_) && least <= std::min(kSmallBody, server.max_body_size() / 2);
  if (!is_small && server.supports("upload")) return Plan::stream;
  if (least > server.max_body_size()) return upload_too_large(server);
  state_ = State::gathering;
  return has_ended_ ? Plan::send_whole : Plan::gather;
}

std::string UploadQueue::take_whole() {
  state_ = State::closed;
  return std::exchange(queued_, {});
}

void UploadQueue::open(ServerConnection& connection) {
  const ServerInfo& server = connection.server();
  state_ = State::open;
  connection_ = &connection;
  const std::size_t room =
      server.max_body_size() - std::min(server.max_body_size(), kDeltaOverhead);
  delta_size_ = std::clamp<std::size_t>(room, 1, kMaxDeltaSize);
  grant(server.upload_window);
}

void UploadQueue::grant(std::uint64_t bytes) {
  credit_ += std::min(bytes, UINT64_MAX - credit_);
  flush();
}

void UploadQueue::drop() {
  take_whole();
  taken_ = 0;
}

std::size_t UploadQueue::send_some(std::string_view bytes) {
  std::size_t sent = 0;
  while (state_ == State::open && sent < bytes.size() && credit_ > 0 && connection_->has_room()) {
    const std::string_view piece =
        bytes.substr(sent, std::min<std::uint64_t>(delta_size_, credit_));
    connection_->send(write_upload_delta(id_, ++seq_, piece, false));
    credit_ -= piece.size();
    sent += piece.size();
  }
  return sent;
}

void UploadQueue::flush() {
  taken_ += send_some(std::string_view(queued_).substr(taken_));
  if (taken_ >= size()) std::string(queued_, std::exchange(taken_, 0)).swap(queued_);
  if (state_ != State::open || !has_ended_ || size() > 0) return;
  state_ = State::closed;
  connection_->send(write_upload_delta(id_, ++seq_, {}, true));
}

}  // namespace exec_server::client
