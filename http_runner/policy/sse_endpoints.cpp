#include "http_runner/policy/sse_endpoints.h"

#include <algorithm>

#include "http_runner/policy/host_pattern.h"

namespace exec_server::policy {

std::shared_ptr<void> SseEndpoints::add(const Url& stream, const Url& endpoint,
                                        std::string_view client, Send send) {
  const Key exact{client, endpoint.to_string()};
  const Key place{without_trailing_dots(endpoint.host),
                  endpoint.path + ' ' + stream.without_query()};
  const std::lock_guard lock(mutex_);
  is_empty_ = false;
  open_.insert_or_assign(exact, Open{stream, std::move(send)});
  ++places_.try_emplace(place, Place{stream, Path(endpoint.path)}).first->second.users;
  return {this, [exact, place](SseEndpoints* self) { self->close(exact, place); }};
}

void SseEndpoints::close(const Key& exact, const Key& place) {
  constexpr std::size_t kMostClosed = 10'000;
  const std::lock_guard lock(mutex_);
  open_.erase(exact);
  closed_.push_back(place);
  if (closed_.size() <= kMostClosed) return;
  if (--places_.at(closed_.front()).users == 0) places_.erase(closed_.front());
  closed_.pop_front();
}

std::shared_ptr<const SseEndpoints::Found> SseEndpoints::find(const Url& url,
                                                              std::string_view client) const {
  if (is_empty_) return nullptr;
  const std::lock_guard lock(mutex_);
  if (const auto open = open_.find({std::string(client), url.to_string()});
      open != open_.end() && url.written_path.empty())
    return std::make_shared<Found>(Found{{open->second.stream}, open->second.send});
  Found found;
  const Path path(url.path_as_sent());
  const std::string host(without_trailing_dots(url.host));
  for (auto at = places_.lower_bound({host, ""}); at != places_.end() && at->first.first == host;
       ++at) {
    const Place& place = at->second;
    if (path.may_be_under(place.path) && std::ranges::count(found.streams, place.stream) == 0)
      found.streams.push_back(place.stream);
  }
  return found.streams.empty() ? nullptr : std::make_shared<Found>(std::move(found));
}

}  // namespace exec_server::policy
