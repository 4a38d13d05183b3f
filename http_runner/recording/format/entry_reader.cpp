#include "http_runner/recording/format/entry_reader.h"

#include "http_runner/recording/format/content_reader.h"
#include "http_runner/recording/format/http_text.h"
#include "http_runner/recording/format/stub_check.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Tools write -1 for a time that they do not know.
Duration read_milliseconds(const JsonField& json) {
  constexpr double kYear = 365.0 * 24 * 3600 * 1000;
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double, std::milli>(std::clamp(json.number(), 0.0, kYear)));
}

// The inverse of writing bytes as Latin-1.
std::string read_exact_bytes(const JsonField& json, bool will_be_served = true) {
  const std::optional<std::string> bytes = to_latin1(json.text());
  if (!bytes || (will_be_served && !is_response_header_value(*bytes))) {
    json.fail("holds a line break, a NUL or a character beyond Latin-1");
  }
  return *bytes;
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
    headers.push_back({name, std::string(trim(line))});
  }
}

Headers read_headers(const JsonField& json, bool will_be_served) {
  Headers headers;
  headers.reserve(json.as(JsonType::array).size);
  json.for_each([&](const JsonField& header) {
    const JsonField name = header["name"];
    const JsonField value = header["value"];
    if (name.required().text().starts_with(':')) return;  // HTTP/2's own
    if (will_be_served && !is_http_token(name.text())) name.fail("is not a valid header name");
    if (header["_bytes"].flag())
      return headers.push_back(
          {to_lower(name.text()), read_exact_bytes(value.required(), will_be_served)});
    add_header_values(headers, to_lower(name.text()), value.required(), will_be_served);
  });
  if (will_be_served && headers.size() > kMaxHeaderCount) {
    json.fail(fmt::format("holds more than the limit of {} headers", kMaxHeaderCount));
  }
  return headers;
}

// HAR has fields that repeat a header, and a stub may give only the field.
void add_missing_header(Headers& headers, std::string_view name, const JsonField& json) {
  if (find_header(headers, name) != nullptr) return;
  const std::string_view value = trim(json.text());
  if (has_control_character(value)) json.fail("holds a control character");
  if (!value.empty()) headers.push_back({std::string(name), std::string(value)});
}

void read_request(const JsonField& json, const EntrySource& source, Entry& entry) {
  const JsonField method = json["method"];
  if (!is_http_token(method.required().text())) method.fail("is not an HTTP method");
  entry.request.method = method.text();
  entry.request.headers = read_headers(json["headers"], false);
  if (json["_upgrade"].flag()) entry.request.kind = RequestKind::upgrade;
  read_post_data(json, source, entry);
}

std::vector<std::uint64_t> read_orders(const JsonField& json) {
  std::vector<std::uint64_t> orders;
  json.for_each([&](const JsonField& order) { orders.push_back(order.count()); });
  return orders;
}

void read_pieces(const JsonField& json, Entry& entry) {
  const bool has_content = !entry.body.empty();
  std::size_t covered = 0;
  json.for_each([&](const JsonField& item) {
    Piece piece;
    if (!item.is_text()) {
      piece.due = {read_milliseconds(item["time"]), read_milliseconds(item["delay"]),
                   item["after"].count(), read_orders(item["needs"])};
    }
    if (const JsonField text = item.is_text() ? item : item["text"]) {
      if (has_content) text.fail("cannot be given beside content.text; give its size instead");
      entry.body.append(text.text());
      piece.size = text.text().size();
    } else {
      if (!item["size"]) item.fail("needs a text or a size");
      piece.size = std::min<std::uint64_t>(item["size"].count(), entry.body.size() - covered);
    }
    covered += piece.size;
    entry.pieces.push_back(piece);
  });
  // The last piece takes what is left, so that a body can be edited without counting bytes.
  if (covered == entry.body.size()) return;
  if (entry.pieces.empty()) entry.pieces.push_back({.due = {.time = entry.end_due.time}});
  entry.pieces.back().size += entry.body.size() - covered;
}

bool may_have_been_sent(ErrorKind kind) {
  return kind != ErrorKind::dns && kind != ErrorKind::connect && kind != ErrorKind::tls &&
         kind != ErrorKind::proxy && kind != ErrorKind::denied && kind != ErrorKind::overloaded;
}

void read_failure(const JsonField& json, Entry& entry) {
  const JsonField name = json.is_text() ? json : json["kind"];
  const std::optional<ErrorKind> kind = parse_error_kind(name.required().text());
  if (!kind) {
    std::string names;
    for (const std::string_view known : kErrorKindNames) {
      names.append(names.empty() ? "" : ", ").append(known);
    }
    name.fail("must be one of " + names);
  }
  entry.failure = Failure{*kind, fmt::format("a replayed failure of kind {}", name.text())};
  entry.was_sent = may_have_been_sent(*kind);
  if (json.is_text()) return;
  if (const JsonField message = json["message"]) entry.failure->message = message.text();
  if (const JsonField sent = json["sent"]) entry.was_sent = sent.flag();
}

// Other tools give status 0 or -1, and at best their own words for the cause.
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

void read_response(const JsonField& json, const EntrySource& source, Entry& entry) {
  const JsonField status = json["status"];
  const JsonField failure = json["_failure"];
  const JsonField content = json["content"];
  entry.is_open = json["_open"].flag();
  if (!failure && !entry.is_open) status.required();
  if (status.number() > 0) {
    if (status.count() < 100 || status.count() > 999) status.fail("must be 0, or from 100 to 999");
    entry.head.status = static_cast<int>(status.count());
  }
  if (const JsonField phrase = json["statusText"]; json["_statusTextBytes"].flag()) {
    entry.head.status_text = read_exact_bytes(phrase);
  } else if (phrase.is_text() && !has_control_character(phrase.text())) {
    entry.head.status_text = phrase.text();
  }
  entry.head.headers = read_headers(json["headers"], true);
  // Browsers write x-unknown where the origin named no type.
  if (const JsonField type = content["mimeType"];
      type.text().find("x-unknown") == std::string_view::npos) {
    add_missing_header(entry.head.headers, "content-type", type);
  }
  if (entry.head.status / 100 == 3) {
    add_missing_header(entry.head.headers, "location", json["redirectURL"]);
  }
  entry.head_due.delay = read_milliseconds(json["_delay"]);
  entry.end_due.after = json["_endAfter"].count();
  entry.end_due.needs = read_orders(json["_endNeeds"]);
  read_content(json, source, entry);
  read_pieces(json["_pieces"], entry);
  if (!status && !entry.pieces.empty()) status.fail("is missing, though there is a body");

  if (failure && entry.is_open) failure.fail("cannot be given beside _open");
  if (failure) {
    read_failure(failure, entry);
  } else if (!entry.is_open) {
    read_foreign_failure(json, entry);
  }
}

// A stub may say it of the entry or of either half.
bool has_flag(const JsonField& entry, std::string_view name) {
  const JsonField request = entry["request"];
  const JsonField response = entry["response"];
  return entry[name].flag() || request[name].flag() || response[name].flag();
}

}  // namespace

std::optional<Entry> read_entry(const JsonField& json, const EntrySource& source) {
  const JsonField request = json["request"];
  const JsonField response = json["response"];
  const JsonField address = request.required()["url"];
  const bool is_glob =
      has_flag(json, "_glob") && address.text().find('*') != std::string_view::npos;
  // A pattern is checked as one of the URLs that it stands for.
  auto url = parse_url(is_glob ? replace_all(replace_all(address.text(), ":*", ":1"), "*", "x")
                               : address.required().text());
  if (is_glob && !url && address.text().starts_with('*')) url = parse_url("http://x/");
  if (!url) {
    // A browser has many schemes of its own. In an entry written by hand, an odd one is a slip.
    const std::string& scheme = url.error().other_scheme;
    const bool is_usual = scheme == "data" || scheme == "blob" || scheme == "ws" || scheme == "wss";
    if (is_usual || (!scheme.empty() && json["startedDateTime"])) return std::nullopt;
    // A long data: URL fails on its length before its scheme is seen.
    if (address.text().starts_with("data:")) return std::nullopt;
    address.fail("is not an http or https URL: " + url.error().message);
  }
  response.required();
  refuse_wrong_keys(json, source.is_by_hand);

  Entry entry;
  entry.request.url = std::move(*url);
  if (is_glob) entry.url_pattern = address.text();
  entry.repeats = has_flag(json, "_repeat");
  entry.order = json["_order"].count();
  const JsonField timings = json["timings"];
  for (const std::string_view phase : {"blocked", "dns", "connect", "send", "wait"}) {
    entry.head_due.time += read_milliseconds(timings[phase]);
  }
  entry.end_due.time = read_milliseconds(json["time"]);
  read_request(request, source, entry);
  read_response(response, source, entry);
  // A browser's WebSocket under an http URL.
  if (entry.head.status == 101 && entry.not_recorded.empty()) return std::nullopt;
  return entry;
}

}  // namespace exec_server::recording
