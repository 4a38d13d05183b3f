#include "http_runner/recording/match/messages.h"

#include "http_runner/recording/match/wildcards.h"

namespace exec_server::recording {

std::optional<Difference> compare_messages(MatchRules rules, const WebSocketMessage& recorded,
                                           const WebSocketMessage& sent, const TextSet& secrets) {
  if (!rules.body) return std::nullopt;
  if (recorded.opcode != sent.opcode)
    return Difference{sent.opcode == Opcode::text ? "it is text instead of binary"
                                                  : "it is binary instead of text"};
  rules.method = rules.url = false;
  const Entry entry{.request = {.body = std::string_view(recorded.data)}};
  const Request request{.body = std::string_view(sent.data)};
  JsonReader old_reader(kMatchedJson), new_reader(kMatchedJson);
  const RequestTraits old_traits(rules, entry.request, old_reader);
  Mask mask = old_traits.mask_of(entry);
  mask.compares_ids = true;  // the replies keep the recorded ones
  const Fingerprint old_print = old_traits.under(mask);
  const Fingerprint new_print = RequestTraits(rules, request, new_reader).under(mask);
  if (old_print.traits != new_print.traits)
    return compare(old_print.traits, new_print.traits, secrets);
  if (std::ranges::equal(old_print.masked, new_print.masked, fits_frame)) return std::nullopt;
  return Difference{"the text around a redacted value differs"};
}

}  // namespace exec_server::recording
