#pragma once

#include "http_runner/policy/policy.h"

// The wording of each refusal. None quotes a query, userinfo or header value.
namespace exec_server::policy {

// Such as "GET https://example.com/".
std::string describe_subject(const Subject& subject);
// What a rule does not cover, such as "this method".
std::string describe_mismatch(Mismatch mismatch, const Subject& subject);
// For the operator, about a refusal that report mode lifts.
std::string describe_unenforced(const std::string& reason);

Refusal denied_by_rule(const Subject& subject, const Rule& rule);
Refusal not_allowed(const Subject& subject, const Definition& definition);
Refusal mcp_call_not_allowed(const Subject& subject, const Rule& rule, const RuleSet& allow);
Refusal unreadable_for_mcp(const Subject& subject, const Rule& rule, std::string_view doubt);
Refusal raw_to_mcp_server(const Subject& subject, const Rule& rule);
Refusal private_address(const Subject& subject, const Standing& standing, const RuleSet& allow);
Refusal metadata_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                         const RuleSet& allow);
Refusal false_localhost(const Subject& subject);

// Set for a request that would be echoed, reach another site than its URL names, or leave HTTP
// behind without saying so.
std::optional<Refusal> refuse_evasion(const Request& request);

// The same whether or not such a secret or variable exists.
Refusal unavailable_secret(const Subject& subject, const SecretHeader& header);

}  // namespace exec_server::policy
