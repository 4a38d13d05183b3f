#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http_runner/policy/definition.h"
#include "protocol/allow_block.h"

// What an operator can paste to allow a request. It quotes the request alone, so it tells a client
// nothing of others.
namespace exec_server::policy {

// A pattern for only the scheme, host and port of `url`; nothing if no pattern can name the host.
std::optional<std::string> pattern_for(const Url& url);

// A rule about the topic whose limits a plain block for the request would lift; null if none.
const Rule* body_rule_in_reach(const Subject& subject, const RuleSet& allow, Topic topic);

// The narrowest [[allow]] block for the request, with these patterns as its `hosts`.
AllowBlock allow_block(const Subject& subject, std::vector<std::string> hosts,
                       const Definition& definition);

// Makes such a block one for just these acts of the body. False if no pattern can name them.
bool narrow_to_acts(AllowBlock& block, std::span<const Act* const> acts);

// `--allow` for the host and port of `url`, as a shell takes it. A pattern can name the host.
std::string allow_flag(const Url& url, bool names_scheme);

}  // namespace exec_server::policy
