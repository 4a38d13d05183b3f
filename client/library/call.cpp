#include "client/library/call.h"

namespace exec_server::client {

void Call::Impl::post(std::function<void(Impl&)> task) {
  poster_([self = shared_from_this(), task = std::move(task)] {
    if (self->self_) task(*self);
  });
}

void Call::Impl::start(ClientSession& session, Request request, Delivery delivery,
                       std::optional<StreamedBody> body) {
  self_ = shared_from_this();
  session_ = &session;
  id_ = session.start(std::move(request), delivery, *this, body);
  if (body) write({});
}

void Call::Impl::write(std::string_view bytes) {
  if (session_->upload(id_, bytes)) on_writable();
}

void Call::Impl::on_writable() {
  if (callbacks_.on_writable) callbacks_.on_writable();
}

void Call::Impl::cancel() {
  session_->cancel(id_);
  on_end(Error(ErrorKind::cancelled, "the call was cancelled"));
}

void Call::Impl::set_paused(bool is_paused) {
  is_paused_ = is_paused;
  consumed(0);
}

void Call::Impl::consumed(std::size_t bytes) {
  withheld_ += bytes;
  if (!is_paused_) session_->consumed(id_, std::exchange(withheld_, 0));
}

void Call::Impl::on_reply(Reply reply) {
  if (!callbacks_.on_response) return;
  Response response{.status = reply.head.status,
                    .body = std::string(reply.body.view()),
                    .url = std::move(reply.url),
                    .status_text = std::move(reply.head.status_text)};
  response.headers.reserve(reply.head.headers.size());
  for (auto& header : reply.head.headers) {
    response.headers.push_back({std::move(header.name), std::move(header.value)});
  }
  callbacks_.on_response(std::move(response));
}

void Call::Impl::on_data(Buffer bytes) {
  if (callbacks_.on_data) callbacks_.on_data(bytes.view());
  // Posted, so that it comes after a pause() made in the callback.
  if (credit_ == Credit::on_delivery) {
    post([size = bytes.size()](Impl& call) { call.consumed(size); });
  }
}

void Call::Impl::on_end(std::optional<Error> error) {
  const auto self = std::move(self_);
  // The callbacks go now, because they may hold a Call that holds us.
  const StreamCallbacks callbacks = std::exchange(callbacks_, {});
  if (callbacks.on_end) callbacks.on_end(std::move(error));
}

void Call::cancel() const {
  if (impl_) impl_->post([](Impl& call) { call.cancel(); });
}

void Call::pause() const {
  if (impl_) impl_->post([](Impl& call) { call.set_paused(true); });
}

void Call::resume() const {
  if (impl_) impl_->post([](Impl& call) { call.set_paused(false); });
}

void Call::write(std::string bytes) const {
  if (impl_) impl_->post([bytes = std::move(bytes)](Impl& call) { call.write(bytes); });
}

void Call::end_upload() const {
  if (impl_) impl_->post([](Impl& call) { call.end_upload(); });
}

}  // namespace exec_server::client
