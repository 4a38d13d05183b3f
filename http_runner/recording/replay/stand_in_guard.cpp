#include "http_runner/recording/replay/stand_in_guard.h"

#include "http_runner/credentials/evidence.h"
#include "http_runner/recording/coding.h"
#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// They stand for a short value, and in a file of version 1 or 2 for any.
bool has_asterisks(std::string_view text) {
  return holds_any(text, std::array{":\"****", ": \"****", "=****", "=%2A%2A%2A%2A"});
}

bool is_login_cookie(std::string_view cookie) {
  return read_name(cookie.substr(0, cookie.find('='))) != NameSays::nothing;
}

}  // namespace

void StandInGuard::note_served(const Entry& entry) {
  const auto note = [&](std::string_view text) {
    std::vector<TextSpan> spans;
    find_stand_ins(text, spans);
    for (const TextSpan span : spans) {
      // No more than its start, since an escape or a separator may follow.
      const std::string_view start = part_of(text, span).substr(0, 2 * kShortestMarkedStandIn);
      if (start.size() >= kShortestMarkedStandIn) served_.add(start);
    }
  };
  for (const Header& header : entry.head.headers) {
    note(header.value);
  }
  for (const RecordedMessage& message : entry.messages) {
    if (!message.is_sent) note(message.data);
  }
  const std::string_view body = entry.body.view().substr(0, 16 * kMiB);
  note(body);
  has_served_asterisks_ = has_served_asterisks_ || has_asterisks(body.substr(0, kMiB));
}

bool StandInGuard::is_needed_by(const Request& request) const {
  const auto is_needed = [&](const Header& header) {
    if (has_served_asterisks_ && header.value.ends_with("****")) return true;
    if (Buffer login;
        header.value.starts_with("Basic ") && !decode_base64(header.value.substr(6), login))
      return is_in(login.view());
    if (header.name != "cookie") return is_in(header.value);
    return std::ranges::any_of(split_list(header.value, ';'), [&](std::string_view cookie) {
      return is_in(cookie) && is_login_cookie(cookie);
    });
  };
  const std::optional<Buffer> decoded =
      served_.is_empty() ? std::nullopt : decode_whole(request.headers, request.body.bytes());
  const std::string target = request.url.target();
  const std::string_view body = decoded ? decoded->view() : request.body.bytes();
  return std::ranges::any_of(request.headers, is_needed) || is_in(target) || is_in(body) ||
         (has_served_asterisks_ &&
          (has_asterisks(target) || has_asterisks(body.substr(0, 64 * kKiB))));
}

std::optional<Headers> StandInGuard::without_cookies(const Headers& headers) const {
  if (std::ranges::none_of(headers, [&](const Header& header) {
        return header.name == "cookie" && is_in(header.value);
      }))
    return std::nullopt;
  Headers kept;
  for (const Header& header : headers) {
    std::string value = header.name == "cookie" ? "" : header.value;
    for (const std::string_view cookie :
         split_list(header.name == "cookie" ? std::string_view(header.value) : "", ';')) {
      if (!is_in(cookie)) value.append(value.empty() ? "" : "; ").append(cookie);
    }
    if (header.name != "cookie" || !value.empty()) kept.push_back({header.name, std::move(value)});
  }
  return kept;
}

bool StandInGuard::is_in(std::string_view text) const {
  return served_.find_next(text, 0).has_value();
}

}  // namespace exec_server::recording
