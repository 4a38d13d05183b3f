#pragma once

#include "http_runner/policy/hint.h"
#include "http_runner/policy/policy.h"

// What would lift a refusal: a block for the policy file, and one that a person can grant.
namespace exec_server::policy {

// The narrowest for the request, or why there is none that leaves the other rules their force.
Result<AllowBlock> block_for(const Subject& subject, const Definition& definition);
Result<AllowBlock> block_for_acts(const Subject& subject, const Standing& standing,
                                  std::span<const Act* const> acts, const Definition& definition);

// What a person is offered in place of block_for()'s. Its body has not been read, so this leaves
// the refs and the tools to be asked about, and it spares them a question for each page.
AllowBlock block_to_grant(AllowBlock block, const Subject& subject, const Definition& definition);

// The rule that a block is. Throws ConfigError.
Rule parse_block(const std::string& block);

}  // namespace exec_server::policy
