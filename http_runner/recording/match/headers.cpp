#include "http_runner/recording/match/headers.h"

#include <array>

#include "http_runner/credentials/evidence.h"
#include "http_runner/credentials/stand_in.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::size_t hash_text(std::string_view text) { return std::hash<std::string_view>()(text); }

// A replay that follows its recording closely has the same times as the last entries.
bool is_time_of_day(std::string_view value) {
  const bool is_date = value.size() > 12 && value[4] == '-' && value[7] == '-' && value[10] == 'T';
  return is_date || value.ends_with(" GMT") ||
         (value.size() >= 10 && value.starts_with('1') &&
          value.find_first_not_of("0123456789.") == std::string_view::npos);
}

// A credential of the client's own is not in the file, so only its presence can count.
std::string_view comparable(std::string_view name, std::string_view value) {
  const NameSays says = read_name(name);
  const bool is_credential =
      says == NameSays::surely || (says >= NameSays::only_in_url && looks_random(value));
  return is_credential && !holds_stand_in(value) ? kRedacted : trim(value);
}

}  // namespace

bool differs_between_runs(const Header& header) {
  constexpr auto kNames = std::to_array<std::string_view>({"date",
                                                           "age",
                                                           "expires",
                                                           "server-timing",
                                                           "traceparent",
                                                           "tracestate",
                                                           "baggage",
                                                           "b3",
                                                           "sentry-trace",
                                                           "via",
                                                           "cf-ray",
                                                           "report-to",
                                                           "reporting-endpoints",
                                                           "x-runtime",
                                                           "x-timer",
                                                           "x-served-by",
                                                           "x-amz-date",
                                                           "x-amz-id-2",
                                                           "x-azure-ref",
                                                           "x-vercel-id",
                                                           "x-ms-date",
                                                           "sec-websocket-key",
                                                           "sec-websocket-accept"});
  constexpr auto kParts = std::to_array<std::string_view>(
      {"request-id", "requestid", "trace-id", "traceid", "trace-context", "span-id", "spanid",
       "correlation-id", "invocation-id", "idempotency-key", "response-time", "service-time",
       "processing-", "process-time", "timestamp", "ratelimit", "rate-limit", "x-cache",
       "x-amz-cf-"});
  return is_listed(kNames, header.name) || holds_any(header.name, kParts);
}

HeaderPrint::HeaderPrint(const Headers& headers) {
  for (const Header& header : headers) {
    const auto& [name, value, capitals] = header;
    if (name == "content-length" || name == "host" || differs_between_runs(header)) continue;
    // These ask about a time of the origin's.
    if (is_time_of_day(value) && !name.starts_with("if-")) continue;
    if (name != "cookie") {
      hashes_.emplace_back(hash_text(name), hash_text(comparable(name, value)));
      continue;
    }
    for (const std::string_view cookie : split_list(value, ';')) {
      const std::string_view content = cookie.substr(cookie.find('=') + 1),
                             own_name = cookie.substr(0, cookie.find('='));
      const std::string_view known =
          comparable(looks_random(content) ? "session" : own_name, content);
      hashes_.emplace_back(hash_text(name), hash_text(own_name) ^ (31 * hash_text(known)));
    }
  }
  std::ranges::sort(hashes_);
}

std::size_t HeaderPrint::hash() const {
  std::size_t all = 0;
  for (const auto& [name, value] : hashes_) {
    all = (all * 31 + name) * 31 + value;
  }
  return all;
}

std::size_t HeaderPrint::distance(const HeaderPrint& asked, const Headers& response) const {
  constexpr std::size_t kWeightOfVary = 1000;
  decltype(hashes_) different;
  std::ranges::set_symmetric_difference(hashes_, asked.hashes_, std::back_inserter(different));
  // A header counts once, whether it differs or is missing.
  const auto is_same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  different.erase(std::unique(different.begin(), different.end(), is_same_name), different.end());
  std::size_t total = different.size();
  for (const std::string& name :
       total == 0 ? std::vector<std::string>() : header_items(response, "vary")) {
    if (std::ranges::binary_search(different, hash_text(to_lower(name)), {},
                                   &decltype(hashes_)::value_type::first))
      total += kWeightOfVary;
  }
  return total;
}

}  // namespace exec_server::recording
