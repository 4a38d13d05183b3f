#pragma once

#include "http_runner/recording/har/archive.h"
#include "http_runner/recording/options.h"

namespace exec_server::recording {

// The entries of one run without what differs between runs, in an order that depends only on what
// was asked. Requests that are equal under `rules` keep their order. `last_order` is that of the
// file that they will be added to.
std::vector<Entry> make_stable(Archive archive, const MatchRules& rules, std::uint64_t last_order);

}  // namespace exec_server::recording
