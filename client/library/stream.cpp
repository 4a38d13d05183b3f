#include <stdexcept>

#include "client/library/call.h"
#include "client/library/inbox.h"

namespace exec_server::client {

Stream::Inbox::Inbox(std::thread::id client_thread) : client_thread_(client_thread) {
  refuse_client_thread();
}

void Stream::Inbox::refuse_client_thread() const {
  if (std::this_thread::get_id() != client_thread_) return;
  throw std::logic_error("a blocking call cannot be made from a callback of the same client");
}

template <typename Change>
void Stream::Inbox::update(Change change) {
  {
    const std::lock_guard lock(mutex_);
    change();
  }
  changed_.notify_all();
}

StreamCallbacks Stream::Inbox::callbacks() {
  StreamCallbacks callbacks;
  callbacks.on_response = [self = shared_from_this()](Response response) {
    self->update([&] { self->response_ = std::move(response); });
  };
  callbacks.on_data = [self = shared_from_this()](std::string_view bytes) {
    std::string piece(bytes);
    self->update([&] { self->pieces_.push_back(std::move(piece)); });
  };
  callbacks.on_end = [self = shared_from_this()](std::optional<Error> error) {
    self->update([&] {
      self->error_ = std::move(error);
      self->has_ended_ = true;
    });
  };
  callbacks.on_writable = [self = shared_from_this()] {
    self->update([&] { self->is_writable_ = true; });
  };
  return callbacks;
}

Response Stream::Inbox::wait_for_response() {
  refuse_client_thread();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return response_ || error_; });
  if (!response_) throw Error(*error_);
  return std::move(*response_);
}

std::optional<std::string> Stream::Inbox::wait_for_data() {
  std::unique_lock lock(mutex_);
  if (!has_ended_) refuse_client_thread();
  changed_.wait(lock, [this] { return !pieces_.empty() || has_ended_; });
  if (pieces_.empty()) {
    if (error_) throw Error(*error_);
    return std::nullopt;
  }
  std::string piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

bool Stream::Inbox::wait_until_writable() {
  refuse_client_thread();
  std::unique_lock lock(mutex_);
  const auto is_over = [this] { return has_ended_ || (response_ && response_->status >= 300); };
  changed_.wait(lock, [&] { return is_writable_ || is_over(); });
  is_writable_ = false;
  return !is_over();
}

Stream& Stream::operator=(Stream&& other) noexcept {
  Stream taken(std::move(other));
  std::swap(call_, taken.call_);
  std::swap(inbox_, taken.inbox_);
  std::swap(response_, taken.response_);
  return *this;
}

Stream::~Stream() { cancel(); }

std::optional<std::string> Stream::read() {
  auto piece = inbox_->wait_for_data();
  if (piece) call_.impl_->post([size = piece->size()](Call::Impl& call) { call.consumed(size); });
  return piece;
}

void Stream::cancel() const { call_.cancel(); }

bool Upload::write(std::string_view bytes) {
  constexpr std::size_t kPieceSize = 256 * kKiB;
  for (std::size_t at = 0; at < bytes.size(); at += kPieceSize) {
    std::string piece(bytes.substr(at, kPieceSize));
    if (!stream_.inbox_->wait_until_writable()) return false;
    stream_.call_.write(std::move(piece));
  }
  return true;
}

Stream Upload::finish() {
  stream_.call_.end_upload();
  stream_.response_ = stream_.inbox_->wait_for_response();
  return std::move(stream_);
}

}  // namespace exec_server::client
