#include "http_runner/recording/har/entry_reader.h"

#include <fmt/ranges.h>

#include "http_runner/recording/har/socket_messages.h"
#include "http_runner/recording/har/stub_check.h"
#include "http_runner/recording/http_text.h"
#include "http_runner/recording/import/quirks.h"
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
          Header::spelt(name.text(), read_exact_bytes(value.required(), will_be_served)));
    add_header_values(headers, std::string(name.text()), value.required(), will_be_served);
  });
  if (will_be_served && headers.size() > kMaxHeaderCount) {
    json.fail(fmt::format("holds more than the limit of {} headers", kMaxHeaderCount));
  }
  return headers;
}

void read_request(const JsonField& json, const EntrySource& source, Entry& entry) {
  const JsonField method = json["method"];
  if (!is_http_token(method.required().text())) method.fail("is not an HTTP method");
  entry.request.method = method.text();
  entry.request.headers = read_headers(json["headers"], false);
  if (json["_upgrade"].flag()) entry.request.kind = RequestKind::upgrade;
  entry.hint = json["_hint"].count();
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
    if (const JsonField text = item.is_text()  ? item
                               : item["lines"] ? item["lines"]
                                               : item["text"]) {
      if (has_content) text.fail("cannot be given beside content.text; give its size instead");
      const Buffer bytes =
          item.is_text() || !item["lines"] ? Buffer(text.text()) : join_lines(text);
      entry.body.append(bytes.view());
      piece.size = bytes.size();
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

void read_failure(const JsonField& json, Entry& entry) {
  const JsonField name = json.is_text() ? json : json["kind"];
  const std::optional<ErrorKind> kind = parse_error_kind(name.required().text());
  if (!kind) name.fail(fmt::format("must be one of {}", fmt::join(kErrorKindNames, ", ")));
  entry.failure = Failure{*kind, fmt::format("a replayed failure of kind {}", name.text())};
  entry.was_sent = may_have_been_sent(*kind);
  if (json.is_text()) return;
  if (const JsonField message = json["message"]) entry.failure->message = message.text();
  if (const JsonField sent = json["sent"]) entry.was_sent = sent.flag();
}

void read_response(const JsonField& json, const EntrySource& source, Entry& entry) {
  const JsonField status = json["status"];
  const JsonField failure = json["_failure"];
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
  add_missing_headers(json, entry.head);
  entry.head_due.delay = read_milliseconds(json["_delay"]);
  entry.end_due.after = json["_endAfter"].count();
  entry.end_due.needs = read_orders(json["_endNeeds"]);
  const JsonField content = json["content"];
  entry.is_raw = content["_raw"].flag();
  entry.not_recorded = content["_notRecorded"].text();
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
  const bool has_socket_url =
      equals_ignoring_case(address.required().text().substr(0, 5), "ws://") ||
      equals_ignoring_case(address.text().substr(0, 6), "wss://");
  const std::string written =
      has_socket_url ? "http" + std::string(address.text().substr(2)) : std::string(address.text());
  const bool is_glob = has_flag(json, "_glob") && written.find('*') != std::string::npos;
  // A pattern is checked as one of the URLs that it stands for.
  auto url = parse_url(is_glob ? replace_all(replace_all(written, ":*", ":1"), "*", "x") : written);
  if (is_glob && !url && written.starts_with('*')) url = parse_url("http://x/");
  if (!url && has_browsers_scheme(json, url.error().other_scheme)) return std::nullopt;
  if (!url) address.fail("is not an http or https URL: " + url.error().message);
  response.required();
  refuse_wrong_keys(json, source.is_by_hand);

  Entry entry;
  entry.request.url = std::move(*url);
  if (is_glob) entry.url_pattern = written;
  entry.repeats = has_flag(json, "_repeat");
  if (const JsonField started = json["startedDateTime"]; started.is_text())
    entry.started = parse_timestamp(std::string(started.text()));
  entry.order = json["_order"].count();
  const JsonField timings = json["timings"];
  for (const std::string_view phase : {"blocked", "dns", "connect", "send", "wait"}) {
    entry.head_due.time += read_milliseconds(timings[phase]);
  }
  entry.end_due.time = read_milliseconds(json["time"]);
  read_request(request, source, entry);
  read_response(response, source, entry);
  if (has_socket_url || entry.head.status == 101) {
    entry.request.kind = RequestKind::upgrade;
    entry.has_any_request_body = true;
  }
  if (entry.is_websocket()) {
    read_socket_messages(json, entry);
  } else if (source.is_by_hand && json["_webSocketMessages"]) {
    response["status"].fail("must be 101 for a WebSocket with messages");
  }
  return entry;
}

}  // namespace exec_server::recording
