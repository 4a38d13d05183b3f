// The input is what a command sends to the sandbox's name server over TCP, and after its first two
// bytes also one datagram. The replies do not depend on how the stream is split, and an address
// that is given out leads back to exactly the name that was asked for.
#include <arpa/nameser.h>

#include <cstdint>
#include <cstdlib>

#include "sandbox/network/name_stream.h"
#include "support/text.h"

namespace {

using namespace exec_server;
using namespace exec_server::client;

std::pair<std::string, bool> replies_in_steps(std::string_view input, std::size_t step) {
  NameBook names;
  NameStream stream(names);
  std::string replies;
  bool is_open = true;
  for (std::size_t at = 0; at < input.size() && is_open; at += step) {
    is_open = stream.answer(input.substr(at, step), replies);
  }
  return {replies, is_open};
}

std::string as_labels(std::string_view host) {
  std::string labels;
  for (const std::string_view label : split_at(host, '.')) {
    labels.append(1, static_cast<char>(label.size())).append(label);
  }
  return labels + '\0';
}

void check_address(const NameBook& names, std::string_view reply, std::string_view asked_labels) {
  IpAddress address;
  std::copy(reply.end() - NS_INADDRSZ, reply.end(), address.bytes.begin());
  if (address.is_loopback()) {
    if (!asked_labels.ends_with(as_labels("localhost"))) std::abort();
    return;
  }
  const std::string host = names.host_at(address);
  if (host.empty()) return;  // the shared address
  if (as_labels(host) != asked_labels) std::abort();
  if (host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
    std::abort();
  }
}

void check_datagram(std::string_view query) {
  constexpr std::size_t kAnswerSize = 2 + NS_RRFIXEDSZ + NS_INADDRSZ;
  NameBook names;
  const auto reply = names.answer(query);
  if (!reply) return;
  if (reply->size() < NS_HFIXEDSZ || reply->size() > NS_PACKETSZ) std::abort();
  if (!reply->starts_with(query.substr(0, 2)) || names.answer(query) != reply) std::abort();
  // Two such servers would otherwise keep each other busy for ever.
  if (names.answer(*reply)) std::abort();

  const bool has_answer = (*reply)[7] != 0;
  const std::string question =
      reply->substr(NS_HFIXEDSZ, reply->size() - NS_HFIXEDSZ - (has_answer ? kAnswerSize : 0));
  if (!query.substr(NS_HFIXEDSZ).starts_with(question)) std::abort();
  if (question.empty() != ((*reply)[5] == 0)) std::abort();
  if (has_answer) {
    check_address(names, *reply, to_lower(question.substr(0, question.size() - NS_QFIXEDSZ)));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const auto whole = replies_in_steps(input, size);
  for (const std::size_t step : {std::size_t{1}, 2 + size % 61}) {
    if (replies_in_steps(input, step) != whole) std::abort();
  }
  check_datagram(input.substr(std::min<std::size_t>(size, 2)));
  return 0;
}
