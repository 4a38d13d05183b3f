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
Refusal asked_by_rules(const Subject& subject, const std::vector<const Rule*>& asks,
                       const Definition& definition);

struct RefusedActs {
  std::vector<const Act*> refused;  // of one topic
  std::span<const Act> all;
  std::vector<const Rule*> asks;  // about them
};
Refusal acts_not_allowed(const Subject& subject, const Standing& standing, const RefusedActs& acts,
                         const Definition& definition);
Refusal unreadable_body(const Subject& subject, const Rule& rule, std::string_view doubt);
// A rule about bodies that a WebSocket or a tunnel would get around; null if none.
const Rule* rule_against_raw(const Subject& subject, const Standing& standing,
                             const Definition& definition);
Refusal raw_past_body_rule(const Subject& subject, const Rule& rule);
Refusal private_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                        const Definition& definition);
Refusal metadata_address(const Subject& subject, const Standing& standing, const IpAddress& address,
                         const Definition& definition);
Refusal false_localhost(const Subject& subject);

// Set for a request that would be echoed, reach another site than its URL names, or leave HTTP
// behind without saying so.
std::optional<Refusal> refuse_evasion(const Request& request);

// The same whether or not such a secret or variable exists.
Refusal unavailable_secret(const Subject& subject, const SecretHeader& header);

}  // namespace exec_server::policy
