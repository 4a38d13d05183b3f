#include "http_runner/recording/format/entry_reader.h"

#include "http_runner/recording/format/http_text.h"
#include "http_runner/recording/format/stub_check.h"
#include "protocol/base64.h"
#include "support/file.h"
#include "support/json/damage.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

// Tools write -1 for a time that they do not know.
Duration read_milliseconds(const JsonField& json) {
  constexpr double kYear = 365.0 * 24 * 3600 * 1000;
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double, std::milli>(std::clamp(json.number(), 0.0, kYear)));
}

Headers read_headers(const JsonField& json, bool will_be_served) {
  Headers headers;
  headers.reserve(json.as(JsonType::array).size);
  json.for_each([&](const JsonField& header) {
    const JsonField name = header["name"];
    const JsonField value = header["value"];
    if (name.required().text().starts_with(':')) return;  // HTTP/2's own
    if (will_be_served && !is_http_token(name.text())) name.fail("is not a valid header name");
    // Browsers join the values of a repeated header with line breaks.
    for (const std::string_view line : split_at(trim(value.required().text()), '\n')) {
      if (will_be_served && !is_header_value(trim(line))) value.fail("holds a control character");
      headers.push_back({to_lower(name.text()), std::string(trim(line))});
    }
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
  if (!is_header_value(value)) json.fail("holds a control character");
  if (!value.empty()) headers.push_back({std::string(name), std::string(value)});
}

Buffer read_base64(const JsonField& json) {
  Buffer bytes;
  if (!decode_base64(json.text(), bytes)) return bytes;
  // Some tools wrap the lines, or leave out the padding.
  std::string text(json.text());
  std::erase_if(text, [](char c) { return c == ' ' || c == '\r' || c == '\n'; });
  text.append((4 - text.size() % 4) % 4, '=');
  if (const auto error = decode_base64(text, bytes)) json.fail("is not base64: " + error->message);
  return bytes;
}

// Playwright can keep each body in a file beside the HAR file.
Buffer read_attachment(const JsonField& json, const EntrySource& source) {
  if (!source.folder || json.text().find('/') != std::string_view::npos) {
    json.fail("must name a file in the HAR file's own folder");
  }
  const auto bytes = read_file(*source.folder + std::string(json.text()), kGiB);
  if (!bytes) json.fail("is of no use: " + printable(bytes.error().message));
  return Buffer(*bytes);
}

// The bytes of a `postData` or a `content`, if it has them.
std::optional<Buffer> read_body(const JsonField& json, const JsonField& encoding,
                                const EntrySource& source) {
  const JsonField text = json["text"];
  if (const JsonField file = json["_file"]) return read_attachment(file, source);
  if (!text) return std::nullopt;
  if (equals_ignoring_case(encoding.text(), "base64")) return read_base64(text);
  if (!encoding.text().empty() && !to_lower(encoding.text()).starts_with("utf")) {
    encoding.fail("must be base64, or absent for text");
  }
  if (source.has_escaped_bytes) return Buffer(restore_escaped_bytes(text.text()));
  return Buffer(text.text());
}

void read_request(const JsonField& json, const EntrySource& source, Entry& entry) {
  const JsonField method = json["method"];
  if (!is_http_token(method.required().text())) method.fail("is not an HTTP method");
  entry.request.method = method.text();
  entry.request.headers = read_headers(json["headers"], false);

  const JsonField data = json["postData"];
  const std::string_view type = data["mimeType"].text();
  if (!type.empty() && content_type(entry.request.headers).empty()) {
    entry.request.headers.push_back({"content-type", std::string(type)});
  }
  std::optional<Buffer> body = read_body(data, data["_encoding"], source);
  if ((!body || body->empty()) && is_form(entry.request.headers, "")) {
    data["params"].for_each([&](const JsonField& parameter) {
      if (!body) body.emplace();
      body->append(fmt::format("{}{}={}", body->empty() ? "" : "&",
                               percent_encode(parameter["name"].text(), ""),
                               percent_encode(parameter["value"].text(), "")));
    });
  }
  if (body) entry.set_request_body(body->view());
  // Playwright gives an empty text for an upload that it could not see.
  const JsonField size = json["bodySize"];
  entry.has_any_request_body = entry.request.body.bytes().empty() &&
                               (size.number() > 0 || (!body && (!size || size.number() < 0)));
}

void read_content(const JsonField& json, const EntrySource& source, Entry& entry) {
  Headers& headers = entry.head.headers;
  const JsonField encoding = json["encoding"];
  std::optional<Buffer> body = read_body(json, encoding, source);
  const double size = json["size"].is_number() ? json["size"].number() : 0;
  entry.is_raw = json["_raw"].flag();
  entry.not_recorded = json["_notRecorded"].text();
  const bool needs_body = can_have_body(to_upper(entry.request.method), entry.head.status) &&
                          find_header(headers, "location") == nullptr && entry.not_recorded.empty();
  if (!body) {
    if (size > 0 && needs_body) entry.not_recorded = "the tool that made the file did not save it";
    return;
  }
  entry.body = std::move(*body);
  const std::string_view text = json["text"].text();
  if (text.size() == kMiB && size > static_cast<double>(entry.body.size()) && needs_body) {
    entry.not_recorded = "it was cut at 1MiB, as Firefox does by default";
  }
  // HAR holds text as Unicode, whatever charset it came in.
  if (encoding.text().empty() && depends_on_charset(headers, text) && !text.empty() &&
      is_utf8(entry.body.view())) {
    for (Header& header : headers) {
      const std::string_view charset = type_parameter(header.value, "charset");
      if (header.name != "content-type" || charset.empty()) continue;
      header.value.replace(static_cast<std::size_t>(charset.data() - header.value.data()),
                           charset.size(), "utf-8");
    }
  }
}

void read_pieces(const JsonField& json, Entry& entry) {
  const bool has_content = !entry.body.empty();
  std::size_t covered = 0;
  json.for_each([&](const JsonField& item) {
    Piece piece;
    if (!item.is_text()) {
      piece.due = {read_milliseconds(item["time"]), read_milliseconds(item["delay"]),
                   item["after"].count()};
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
  read_content(content, source, entry);
  read_pieces(json["_pieces"], entry);
  if (!status && !entry.pieces.empty()) status.fail("is missing, though there is a body");

  if (failure && entry.is_open) failure.fail("cannot be given beside _open");
  if (failure) {
    read_failure(failure, entry);
  } else if (!entry.is_open) {
    read_foreign_failure(json, entry);
  }
}

}  // namespace

std::optional<Entry> read_entry(const JsonField& json, const EntrySource& source) {
  const JsonField request = json["request"];
  const JsonField response = json["response"];
  const JsonField address = request.required()["url"];
  auto url = parse_url(address.required().text());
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
  entry.order = json["_order"].count();
  const JsonField timings = json["timings"];
  for (const std::string_view phase : {"blocked", "dns", "connect", "send", "wait"}) {
    entry.head_due.time += read_milliseconds(timings[phase]);
  }
  entry.end_due.time = read_milliseconds(json["time"]);
  read_request(request, source, entry);
  read_response(response, source, entry);
  if (entry.head.status == 101) return std::nullopt;  // a WebSocket under an http URL
  return entry;
}

}  // namespace exec_server::recording
