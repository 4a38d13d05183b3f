#include "http_runner/recording/format/entry_writer.h"

#include <fmt/core.h>

#include "http_runner/recording/format/http_text.h"
#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::string as_milliseconds(Duration value) {
  const auto micro = std::chrono::duration_cast<std::chrono::microseconds>(value).count();
  return fmt::format("{}.{:03}", micro / 1000, micro % 1000);
}

void write_pairs(JsonWriter& json, const auto& pairs) {
  json.array();
  for (const auto& pair : pairs) {
    json.line().key("name").text(pair.name).key("value").text(pair.value).end();
  }
  json.end();
}

void write_body(JsonWriter& json, const Headers& headers, std::string_view body,
                std::string_view encoding_field) {
  const auto is_binary = [](char c) { return static_cast<unsigned char>(c) < '\t'; };
  if (is_utf8(body) && std::none_of(body.begin(), body.end(), is_binary) &&
      !depends_on_charset(headers, body)) {
    json.key("text").text(body);
    return;
  }
  json.key(encoding_field).text("base64");
  json.key("text").text(to_base64(body));
}

// WHATWG leaves characters in a URL that RFC 3986, and so a HAR validator, does not allow.
std::string as_strict_uri(const Url& url) {
  std::string uri = percent_encode(url.target(), "-._~!$&'()*+,;=:@/?%");
  for (std::size_t at = uri.find('%'); at != std::string::npos; at = uri.find('%', at + 1)) {
    if (percent_decode(uri.substr(at, 3)).size() != 1 || at + 1 == uri.size()) {
      uri.insert(at + 1, "25");
    }
  }
  return url.origin() + uri;
}

void write_request(JsonWriter& json, const Entry& entry) {
  const Request& request = entry.request;
  json.key("request").object().key("method").text(request.method);
  json.key("url").text(as_strict_uri(request.url));
  json.key("httpVersion").text("HTTP/1.1").key("cookies").raw("[]");
  write_pairs(json.key("headers"), request.headers);
  write_pairs(json.key("queryString"), parse_parameters(request.url.query.value_or("")));
  if (!request.body.bytes().empty()) {
    json.key("postData").object().key("mimeType").text(content_type(request.headers));
    write_body(json, request.headers, request.body.bytes(), "_encoding");
    json.end();
  }
  json.key("headersSize").raw("-1");
  json.key("bodySize")
      .raw(entry.has_any_request_body ? "-1" : std::to_string(request.body.bytes().size()));
  json.end();
}

void write_pieces(JsonWriter& json, const std::vector<Piece>& pieces) {
  json.key("_pieces").array();
  for (const Piece& piece : pieces) {
    json.line().key("size").number(piece.size);
    json.key("time").raw(as_milliseconds(piece.due.time));
    if (piece.due.after != 0) json.key("after").number(piece.due.after);
    json.end();
  }
  json.end();
}

void write_response(JsonWriter& json, const Entry& entry) {
  const Headers& headers = entry.head.headers;
  json.key("response").object().key("status").number(static_cast<std::uint64_t>(entry.head.status));
  json.key("statusText").text("");
  json.key("httpVersion").text("HTTP/1.1").key("cookies").raw("[]");
  write_pairs(json.key("headers"), headers);
  json.key("content").object().key("size").number(entry.body.size());
  json.key("mimeType").text(content_type(headers));
  if (entry.is_raw) json.key("_raw").boolean(true);
  if (entry.not_recorded.empty()) {
    write_body(json, headers, entry.body.view(), "encoding");
  } else {
    json.key("_notRecorded").text(entry.not_recorded);
  }
  json.end();
  const std::string* location = find_header(headers, "location");
  json.key("redirectURL").text(location != nullptr ? *location : "");
  json.key("headersSize").raw("-1");
  json.key("bodySize").raw("-1");
  if (!entry.pieces.empty()) write_pieces(json, entry.pieces);
  if (entry.end_due.after != 0) json.key("_endAfter").number(entry.end_due.after);
  if (entry.is_open) json.key("_open").boolean(true);
  if (entry.failure) {
    json.key("_failure").line().key("kind").text(to_string(entry.failure->kind));
    json.key("message").text(entry.failure->message);
    json.key("sent").boolean(entry.was_sent);
    json.end();
  }
  json.end();
}

}  // namespace

void write_entry(Buffer& out, const Entry& entry) {
  JsonWriter json(out, 3);  // inside log.entries
  json.object();
  // First, because a write that was cut off is known by it.
  json.key("startedDateTime").text(format_timestamp(entry.started));
  json.key("time").raw(as_milliseconds(entry.end_due.time));
  json.key("_order").number(entry.order);
  write_request(json, entry);
  write_response(json, entry);
  json.key("cache").raw("{}");
  json.key("timings").line().key("send").number(0);
  json.key("wait").raw(as_milliseconds(entry.head_due.time));
  json.key("receive").raw(
      as_milliseconds(std::max(entry.end_due.time - entry.head_due.time, Duration())));
  json.end().end();
}

}  // namespace exec_server::recording
