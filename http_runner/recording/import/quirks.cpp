#include "http_runner/recording/import/quirks.h"

#include <set>

#include "http_runner/recording/http_text.h"
#include "support/text.h"

namespace exec_server::recording {

bool has_browsers_scheme(const JsonField& entry, std::string_view scheme) {
  const JsonField request = entry["request"];
  // A long data: URL fails on its length before its scheme is seen.
  if (request["url"].text().starts_with("data:")) return true;
  // A browser has many schemes of its own. In an entry written by hand, an odd one is a slip.
  return scheme == "data" || scheme == "blob" || (!scheme.empty() && entry["startedDateTime"]);
}

void add_header_values(Headers& headers, const std::string& name, const JsonField& json,
                       bool will_be_served) {
  // Some tools save the values that a program gave, before they became text.
  if (json.is(JsonType::array)) {
    return json.for_each(
        [&](const JsonField& item) { add_header_values(headers, name, item, will_be_served); });
  }
  const JsonType type = json.is_number()             ? JsonType::number
                        : json.is(JsonType::boolean) ? JsonType::boolean
                                                     : JsonType::string;
  // Browsers join the values of a repeated header with line breaks.
  for (const std::string_view line : split_at(trim(json.as(type).text), '\n')) {
    if (will_be_served && has_control_character(trim(line))) json.fail("holds a control character");
    headers.push_back(Header::spelt(name, std::string(trim(line))));
  }
}

void add_missing_headers(const JsonField& response, ResponseHead& head) {
  const auto add = [&](std::string_view name, const JsonField& json) {
    if (find_header(head.headers, name) != nullptr) return;
    const std::string_view value = trim(json.text());
    if (has_control_character(value)) json.fail("holds a control character");
    if (!value.empty()) head.headers.push_back({std::string(name), std::string(value)});
  };
  const JsonField content = response["content"];
  const JsonField type = content["mimeType"];
  // Browsers write x-unknown where the origin named no type.
  if (type.text().find("x-unknown") == std::string_view::npos) add("content-type", type);
  if (head.status / 100 == 3) add("location", response["redirectURL"]);
}

void read_foreign_failure(const JsonField& response, Entry& entry) {
  constexpr std::array<std::pair<std::string_view, ErrorKind>, 15> kSigns = {{
      {"incomplete_chunked", ErrorKind::truncated},
      {"length_mismatch", ErrorKind::truncated},
      {"name_not_resolved", ErrorKind::dns},
      {"unknown_host", ErrorKind::dns},
      {"not known", ErrorKind::dns},
      {"timed", ErrorKind::timeout},
      {"timeout", ErrorKind::timeout},
      {"cert", ErrorKind::tls},
      {"ssl", ErrorKind::tls},
      {"tls", ErrorKind::tls},
      {"proxy", ErrorKind::proxy},
      {"tunnel", ErrorKind::proxy},
      {"reset", ErrorKind::protocol},
      {"closed", ErrorKind::protocol},
      {"empty_response", ErrorKind::protocol},
  }};
  const JsonField error = response["_error"] ? response["_error"] : response["_failureText"];
  const std::string_view cause = error.is_text() ? error.text() : "";
  const std::string lowered = to_lower(cause);
  const auto* sign = std::find_if(kSigns.begin(), kSigns.end(), [&](const auto& candidate) {
    return lowered.find(candidate.first) != std::string::npos;
  });
  const ErrorKind kind = sign != kSigns.end() ? sign->second : ErrorKind::connect;
  // Browsers also note an error when a page merely loses interest in a good response.
  if (entry.head.status != 0 && kind != ErrorKind::truncated) return;
  if (!entry.body.empty()) entry.not_recorded.clear();  // it is short because it broke off
  entry.failure = Failure{kind, cause.empty() ? "the recorded request got no response"
                                              : "the recorded request failed: " + printable(cause)};
  entry.was_sent = may_have_been_sent(kind);
}

void restore_latin1_locations(std::vector<Entry>& entries) {
  std::set<std::string> urls;
  for (Entry& entry : entries) {
    const auto location = std::ranges::find(entry.head.headers, "location", &Header::name);
    if (location == entry.head.headers.end() || !is_utf8(location->value)) continue;
    const std::optional<std::string> bytes = to_latin1(location->value);
    if (!bytes || bytes == location->value) continue;
    for (std::size_t i = 0, count = urls.empty() ? entries.size() : 0; i < count; ++i) {
      urls.insert(percent_decode(entries[i].request.url.to_string()));
    }
    const auto is_recorded = [&](const std::string& reference) {
      const auto url = parse_url(reference, &entry.request.url);
      return url && urls.contains(percent_decode(url->to_string()));
    };
    if (!is_recorded(location->value) && is_recorded(*bytes)) location->value = *bytes;
  }
}

}  // namespace exec_server::recording
