#include "exec_server/session/buffered_call.h"

#include <fmt/core.h>

#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server {
namespace {

std::uint64_t announced_size(const Request& request, const ResponseHead& head) {
  // With these, a length describes some other body, or none.
  if (!can_have_body(request.method, head.status) ||
      find_header(head.headers, "transfer-encoding") != nullptr) {
    return 0;
  }
  return parse_unsigned(header_value(head.headers, "content-length")).value_or(0);
}

}  // namespace

void BufferedCall::take_head(const ResponseHead& head) {
  const std::uint64_t size = announced_size(fetch_.request(), head);
  if (size > order_.services.limits.max_response_size) return refuse_size();
  // Room for the whole body saves copying it as it grows, but a length that the origin has only
  // claimed gets nothing that others may need.
  const bool is_affordable = fetch_.call().memory.has_room(size * 4);
  reply_.emplace(order_.dialect, order_.id, head, fetch_.url(), is_affordable ? size : 0,
                 fetch_.request().keeps_spellings);
  reserved_ = reply_->size() + (is_affordable ? base64_size(size) : 0);
  if (!fetch_.try_hold(reserved_)) stop_for_memory();
}

void BufferedCall::take_data(std::string_view bytes) {
  body_size_ += bytes.size();
  if (batch_total_ != nullptr) *batch_total_ += bytes.size();
  const std::size_t total = batch_total_ != nullptr ? *batch_total_ : body_size_;
  if (total > order_.services.limits.max_response_size) return refuse_size();
  reply_->append_body(bytes);
  if (!fetch_.try_hold(std::max(reserved_, reply_->size()))) return stop_for_memory();
  if (order_.outbox.is_congested()) {
    set_paused(true);
    order_.outbox.request_turn(*this, reply_->size());
  }
}

void BufferedCall::refuse_size() {
  fetch_.stop(
      {ErrorKind::too_large,
       fmt::format("the response passes --max-response-size ({}{}); stream it with streamResponse",
                   format_size(order_.services.limits.max_response_size),
                   batch_total_ != nullptr ? ", which the calls of a batch share" : "")});
}

void BufferedCall::take_end() {
  if (fetch_.failure()) {
    reply_.reset();
    fetch_.hold(0);
    if (batch_total_ != nullptr) *batch_total_ -= std::exchange(body_size_, 0);
  }
  order_.outbox.request_turn(*this, reply_ ? reply_->size() : 0);
}

void BufferedCall::take_turn() {
  if (fetch_.has_ended()) return send_last(true);
  set_paused(false);
}

void BufferedCall::send_last(bool /*salvage*/) {
  Buffer reply;
  if (!fetch_.failure()) fetch_.call().run([&] { reply = reply_->finish(); });
  fetch_.hold(0);
  if (fetch_.failure()) {
    send_failure(*fetch_.failure());
  } else {
    send_reply(std::move(reply));
  }
  finish();
}

}  // namespace exec_server
