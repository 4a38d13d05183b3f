#include "exec_server/session/outbox.h"

namespace exec_server {
namespace {

constexpr std::size_t kSmallMessage = 16 * kKiB;
constexpr std::size_t kSmallMark = kMiB;
constexpr std::size_t kLargestOverflowCap = 16 * kMiB;

}  // namespace

Outbox::Outbox(EventLoop& loop, Outlet& outlet, Quota& memory)
    : outlet_(outlet),
      memory_(memory),
      overflow_cap_(std::min(kLargestOverflowCap, memory.limit())),
      give_turns_(loop, [this] { give_turns(); }) {}

void Outbox::request_turn(Source& source, std::size_t size) {
  const bool is_bulk = size > kSmallMessage;
  // A source that has outgrown the quick queue leaves it; any other keeps its place.
  if (source.is_linked() && (source.is_bulk_ || !is_bulk)) return;
  source.unlink();
  source.is_bulk_ = is_bulk;
  (is_bulk ? bulk_ : small_).push_back(source);
  give_turns_.schedule();
}

void Outbox::send(Buffer message) {
  sent_since_bulk_ += message.size();
  outlet_.write(std::move(message));
  memory_.resize(outlet_.unsent());
}

void Outbox::on_sent() {
  memory_.resize(outlet_.unsent());
  unsent_after_turn_ = std::min(unsent_after_turn_, outlet_.unsent());
  if (!small_.empty() || !bulk_.empty()) give_turns_.schedule();
}

Outbox::Queue* Outbox::next_queue() {
  if (outlet_.unsent() >= kSmallMark) return nullptr;
  const bool is_bulk_overdue = !bulk_.empty() && sent_since_bulk_ >= kBulkMark;
  if (!small_.empty() && !is_bulk_overdue) return &small_;
  if (bulk_.empty()) return nullptr;
  return !is_congested() || !small_.empty() ? &bulk_ : nullptr;
}

void Outbox::give_turns() {
  while (Queue* queue = next_queue()) {
    Source& source = queue->front();
    queue->pop_front();
    source.take_turn();
    if (queue == &bulk_) sent_since_bulk_ = 0;
    unsent_after_turn_ = outlet_.unsent();
  }
}

}  // namespace exec_server
