#pragma once

#include <chrono>
#include <cstddef>
#include <unordered_map>

namespace exec_server {

// How long starting transfers, or serving their sockets, may keep the loop from all else.
constexpr auto kCurlTurnTime = std::chrono::milliseconds(4);

// Numbers each asker's items 0, 1, 2 and so on. In the order of that `rank`, askers take turns.
template <typename Items>
void rank_by_asker(Items& items) {
  std::unordered_map<std::size_t, std::size_t> counts;
  for (auto& item : items) {
    item.rank = counts[item.asker]++;
  }
}

}  // namespace exec_server
