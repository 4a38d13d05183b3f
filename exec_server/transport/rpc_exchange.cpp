#include "exec_server/transport/rpc_exchange.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

constexpr std::size_t kMaxBatchSize = 1000;

}  // namespace

RpcExchange::RpcExchange(Services& services, std::shared_ptr<Account> account, Responder& responder,
                         Buffer& body)
    : account_(std::move(account)),
      responder_(responder),
      answer_memory_(account_->memory()),
      outbox_(services.loop, *this, account_->memory()),
      finish_if_done_(services.loop, [this] { finish_if_done(); }) {
  if (const auto value = services.json.parse(body)) {
    start(services, **value);
  } else {
    write(unparsable_message(Dialect::standard, value.error()));
  }
  finish_if_done_.schedule();
}

void RpcExchange::start(Services& services, const JsonValue& value) {
  const bool is_batch = value.is(JsonType::array);
  if (is_batch && (value.size == 0 || value.size > kMaxBatchSize)) {
    const Error cause{fmt::format("a batch must hold from 1 to {} calls", kMaxBatchSize)};
    return write(invalid_message(Dialect::standard, nullptr, cause));
  }
  session_.emplace(services, *account_, is_batch ? Session::Mode::batch : Session::Mode::one_shot,
                   [this] { finish_if_done_.schedule(); });
  if (is_batch) {
    shape_ = Shape::batch;
    for (const JsonValue& item : value) {
      session_->receive(item, outbox_);
    }
    return;
  }
  const auto message = read_message(value, Dialect::standard);
  if (message && message->type == Message::Type::request && asks_for_stream(*message)) {
    shape_ = Shape::events;
    responder_.begin_events();
  }
  session_->receive(value, outbox_);
}

void RpcExchange::write(Buffer message) {
  switch (shape_) {
    case Shape::events:
      return responder_.send_event(std::make_shared<Buffer>(std::move(message)));
    case Shape::batch:
      answer_.append(answer_.empty() ? '[' : ',');
      answer_.append(message.view());
      break;
    case Shape::single:
      answer_ = std::move(message);
      break;
  }
  answer_memory_.resize(answer_.size());
}

// An answer that is being collected cannot leave before it is whole, so it must not hold calls up.
std::size_t RpcExchange::unsent() const {
  return shape_ == Shape::events ? responder_.http().unsent() : 0;
}

void RpcExchange::shut_down() {
  if (session_) session_->abort_all(shutting_down());
}

void RpcExchange::finish_if_done() {
  if ((session_ && !session_->is_idle()) || std::exchange(has_finished_, true)) return;
  if (shape_ == Shape::events) return responder_.end_events();
  if (answer_.empty()) return responder_.send(204);
  if (shape_ == Shape::batch) answer_.append(']');
  answer_.append('\n');  // for the shell prompt that follows it
  responder_.send_json(200, std::move(answer_));
}

}  // namespace exec_server
