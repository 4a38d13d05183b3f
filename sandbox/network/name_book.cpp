#include "sandbox/network/name_book.h"

#include <arpa/nameser.h>

#include "support/text.h"

namespace exec_server::client {
namespace {

using namespace std::string_view_literals;

// A tool with an address guard of its own would refuse an answer from a private or reserved
// range. 28.0.0.0/8 counts as public, but nothing on the Internet is served from it.
constexpr std::uint8_t kMadeUpNetwork = 28;

struct DnsQuestion {
  std::string name;
  bool wants_ipv4 = false;
  std::string_view bytes;
};

std::optional<DnsQuestion> read_question(std::string_view text) {
  DnsQuestion question;
  std::size_t at = 0;
  while (at < text.size() && text[at] != 0) {
    const auto length = static_cast<std::uint8_t>(text[at]);
    if (length > NS_MAXLABEL) return std::nullopt;
    // A dot inside a label is written as in a zone file, or this would pass for another name.
    question.name +=
        (at == 0 ? "" : ".") + replace_all(to_lower(text.substr(at + 1, length)), ".", "\\046");
    at += 1U + length;
  }
  if (at >= NS_MAXCDNAME || at + 1 + NS_QFIXEDSZ > text.size()) return std::nullopt;
  question.wants_ipv4 = text.substr(at + 1, NS_QFIXEDSZ) == "\0\1\0\1"sv;  // type A, class IN
  question.bytes = text.substr(0, at + 1 + NS_QFIXEDSZ);
  return question;
}

// DNS takes any bytes, and some would mean something else in a URL.
bool is_host_name(std::string_view name) {
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

std::string reply_head(std::string_view query, ns_rcode outcome, char questions, char answers) {
  constexpr int kIsReply = 0x80, kOpcodeAndRecursionDesired = 0x79, kRecursionAvailable = 0x80;
  std::string head(NS_HFIXEDSZ, '\0');
  query.copy(head.data(), 2);  // the id
  head[2] = static_cast<char>(kIsReply | (query[2] & kOpcodeAndRecursionDesired));
  head[3] = static_cast<char>(kRecursionAvailable | outcome);
  head[5] = questions;
  head[7] = answers;
  return head;
}

}  // namespace

std::optional<std::string> NameBook::answer(std::string_view query) {
  if (query.size() < NS_HFIXEDSZ || (query[2] & 0x80) != 0) return std::nullopt;
  if ((query[2] & 0x78) != 0) return reply_head(query, ns_r_notimpl, 0, 0);
  const auto question = read_question(query.substr(NS_HFIXEDSZ));
  if (!question || query.substr(4, 2) != "\0\1"sv) return reply_head(query, ns_r_formerr, 0, 0);

  // For AAAA and the rest, an empty success. "No such name" would also cancel the A record.
  const bool has_answer = question->wants_ipv4 && !question->name.empty();
  std::string reply = reply_head(query, ns_r_noerror, 1, has_answer ? 1 : 0);
  reply += question->bytes;
  if (has_answer) {
    // A pointer to the question's name, type A, class IN, an hour to live, and four bytes.
    reply += "\xC0\x0C\0\1\0\1\0\0\x0E\x10\0\4"sv;
    const IpAddress address = address_of(question->name);
    reply.append(address.bytes.begin(), address.bytes.begin() + 4);
  }
  return reply;
}

IpAddress NameBook::address_of(const std::string& name) {
  if (name == "localhost" || name.ends_with(".localhost")) return {.bytes = {127, 0, 0, 1}};
  std::size_t number = kMaxNames + 1;
  if (const auto known = numbers_.find(name); known != numbers_.end()) {
    number = known->second;
  } else if (names_.size() < kMaxNames && is_host_name(name)) {
    number = names_.size() + 1;
    numbers_.emplace(names_.emplace_back(name), number);
  }
  return {.bytes = {kMadeUpNetwork, 0, static_cast<std::uint8_t>(number >> 8),
                    static_cast<std::uint8_t>(number)}};
}

std::string NameBook::host_at(const IpAddress& address) const {
  if (address.is_v6) return "[" + address.to_string() + "]";
  if (address.bytes[0] == kMadeUpNetwork && address.bytes[1] == 0) {
    const std::size_t number = address.bytes[2] * 256U + address.bytes[3];
    if (number == kMaxNames + 1) return "";
    if (number >= 1 && number <= names_.size()) return names_[number - 1];
  }
  return address.to_string();
}

}  // namespace exec_server::client
