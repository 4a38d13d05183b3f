#include "http_runner/curl/http2/link_pool.h"

#include <algorithm>

#include "http_runner/proxy_settings.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxLinks = 256;
// Beside its socket, a link has two descriptors that no call pays for.
constexpr std::size_t kSocketsForEachLink = 16;
constexpr auto kShunTime = std::chrono::minutes(10);

}  // namespace

LinkPool::LinkPool(CurlStage& stage, std::size_t max_sockets)
    : stage_(stage), max_links_(std::min(kMaxLinks, max_sockets / kSocketsForEachLink)) {}

std::unique_ptr<Link::Seat> LinkPool::find_seat(const StageInput& input, Link::Wish wish,
                                                Link::Seat::Holder& holder) {
  Link::Key key{std::string(input.call.client), std::string(input.call.asker),
                input.request.url.origin(),
                input.route.proxy != nullptr ? input.route.proxy->url : ""};
  if (is_shunned(key)) return nullptr;
  const bool has_declined = http1_origins_.contains(input.request.url);
  wish.may_wait = wish.may_wait && !has_declined;
  bool has_link = false;
  for (const auto& link : links_) {
    if (link->is_retired() || link->key() != key) continue;
    has_link = true;
    if (link->has_room_for(wish)) return std::make_unique<Link::Seat>(*link, holder, wish);
  }
  // One link is enough to learn that such an origin has changed its mind.
  if ((has_declined && has_link) || !make_room()) return nullptr;
  links_.push_back(std::make_unique<Link>(stage_, std::move(key), [this](Link& done) {
    std::erase_if(links_, [&done](const auto& link) { return link.get() == &done; });
  }));
  return std::make_unique<Link::Seat>(*links_.back(), holder, wish);
}

void LinkPool::shun(const Link::Key& key) {
  if (is_shunned(key)) return;
  if (shunned_.size() == kMaxLinks) shunned_.pop_front();
  shunned_.emplace_back(key, Clock::now() + kShunTime);
}

bool LinkPool::is_shunned(const Link::Key& key) {
  while (!shunned_.empty() && shunned_.front().second < Clock::now())
    shunned_.pop_front();
  return std::ranges::any_of(shunned_, [&](const auto& entry) { return entry.first == key; });
}

bool LinkPool::make_room() {
  if (links_.size() < max_links_) return true;
  const auto stalest = std::ranges::min_element(links_, {}, [](const auto& link) {
    return link->is_unused() ? link->unused_since() : TimePoint::max();
  });
  if (stalest == links_.end() || !(*stalest)->is_unused()) return false;
  links_.erase(stalest);
  return true;
}

void LinkPool::act_if_due() {
  for (const auto& link : links_) {
    link->shard().act_if_due();
  }
}

void LinkPool::retire_all() {
  for (const auto& link : links_) {
    link->retire();
  }
}

void LinkPool::close_unused() {
  std::erase_if(links_, [](const auto& link) { return link->is_unused(); });
}

}  // namespace exec_server
