#include "http_runner/recording/match/wildcards.h"

#include "http_runner/recording/entry.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::string without_ignored_query(std::string_view url, const MatchRules& rules) {
  const std::size_t mark = url.find('?');
  if (mark == std::string_view::npos || rules.ignored_query.empty()) return std::string(url);
  std::string result(url.substr(0, mark));
  for (const std::string_view item : split_list(url.substr(mark + 1), '&')) {
    if (is_listed(rules.ignored_query, percent_decode(item.substr(0, item.find('='))))) continue;
    result.append(result.size() == mark ? "?" : "&").append(item);
  }
  return result;
}

std::string without_port(std::string pattern) {
  const std::size_t end = std::min(pattern.find('/', pattern.find("//") + 2), pattern.size());
  const std::size_t colon = pattern.rfind(':', end);
  if (colon < end && colon + 1 < end && pattern.find_first_not_of("0123456789*", colon + 1) >= end)
    pattern.erase(colon, end - colon);
  return pattern;
}

}  // namespace

bool fits_pattern(const std::string& pattern, Url url, const MatchRules& rules) {
  if (!rules.port) url.port = url.default_port();
  const std::string wanted =
      without_ignored_query(rules.port ? pattern : without_port(pattern), rules);
  const std::string text = without_ignored_query(url.to_string(), rules);
  return fits_wildcards(wanted, text) || fits_wildcards(wanted, percent_decode(text)) ||
         (text == url.origin() + "/" && fits_wildcards(wanted, url.origin()));
}

bool fits_frame(std::string_view frame, std::string_view text) {
  // The padding of a hidden value's base64 depends on that value.
  while (frame.ends_with('=') &&
         frame.substr(0, frame.find_last_not_of('=') + 1).ends_with(kRedacted)) {
    frame.remove_suffix(1);
  }
  return text == kRedacted || fits_wildcards(frame, text, kRedacted);
}

}  // namespace exec_server::recording
