#include "http_runner/recording/har/entry_writer.h"

#include <fmt/ranges.h>

#include "http_runner/recording/har/body_lines.h"
#include "http_runner/recording/har/socket_messages.h"
#include "http_runner/recording/http_text.h"
#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::string as_milliseconds(Duration value) {
  const auto micro = std::chrono::duration_cast<std::chrono::microseconds>(value).count();
  return fmt::format("{}.{:03}", micro / 1000, micro % 1000);
}

bool is_text_body(const Headers& headers, std::string_view body) {
  const auto is_binary = [](char c) { return static_cast<unsigned char>(c) < '\t'; };
  return is_utf8(body) && std::none_of(body.begin(), body.end(), is_binary) &&
         !depends_on_charset(headers, body);
}

void write_body(JsonWriter& json, const Headers& headers, std::string_view body,
                std::string_view encoding_field) {
  if (is_text_body(headers, body)) {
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

class EntryWriter {
 public:
  EntryWriter(Buffer& out, const Entry& entry, EntryStyle style)
      : json_(out, 3), entry_(entry), is_stable_(style == EntryStyle::stable) {}

  void write() {
    // First, because a write that was cut off is known by it.
    json_.object().key("startedDateTime");
    json_.text(format_timestamp(is_stable_ ? decltype(entry_.started)() : entry_.started));
    write_time("time", entry_.end_due.time);
    if (entry_.order != 0) json_.key("_order").number(entry_.order);
    write_request(entry_.request);
    write_response(entry_.head);
    json_.key("cache").raw("{}").key("timings");
    open_line().key("send").number(0);
    write_time("wait", entry_.head_due.time);
    write_time("receive", std::max(entry_.end_due.time - entry_.head_due.time, Duration()));
    json_.end();
    if (entry_.is_websocket()) json_.key("_resourceType").text("websocket");
    if (has_messages()) write_socket_messages(json_, entry_, is_stable_);
    json_.end();
  }

 private:
  bool has_messages() const { return entry_.is_websocket() && entry_.not_recorded.empty(); }
  JsonWriter& open_line() { return is_stable_ ? json_.object() : json_.line(); }

  // Such a body also has no size in the file, which a change to it would change too.
  bool goes_in_lines(const Headers& headers, std::string_view body) const {
    constexpr std::size_t kLongestOnOneLine = 200;
    return is_stable_ && body.size() > kLongestOnOneLine && is_text_body(headers, body);
  }

  void write_lines(std::string_view name, std::string_view text) {
    json_.key(name).array();
    for (const std::string_view line : cut_into_lines(text)) {
      json_.text(line);
    }
    json_.end();
  }

  void write_time(std::string_view name, Duration time) {
    json_.key(name).raw(is_stable_ ? "0" : as_milliseconds(time));
  }

  void write_orders(std::string_view name, const std::vector<std::uint64_t>& orders) {
    if (!orders.empty()) json_.key(name).raw(fmt::format("[{}]", fmt::join(orders, ", ")));
  }

  // Bytes that are not text are written as Latin-1, and marked.
  void write_bytes(std::string_view name, std::string_view bytes, std::string_view mark) {
    if (!is_utf8(bytes) || has_control_character(bytes)) {
      json_.key(name).latin1(bytes).key(mark).boolean(true);
    } else {
      json_.key(name).text(bytes);
    }
  }

  void write_headers(const Headers& headers, bool keeps_spellings) {
    json_.key("httpVersion").text("HTTP/1.1").key("cookies").raw("[]").key("headers").array();
    for (const Header& header : headers) {
      open_line().key("name").text(keeps_spellings ? header.spelling() : header.name);
      write_bytes("value", header.value, "_bytes");
      json_.end();
    }
    json_.end();
  }

  void write_request(const Request& request) {
    const std::string_view body = request.body.bytes();
    const bool has_lines = goes_in_lines(request.headers, body);
    json_.key("request").object().key("method").text(request.method);
    const std::string url = as_strict_uri(request.url);
    json_.key("url").text(entry_.is_websocket() ? "ws" + url.substr(4) : url);
    if (request.kind == RequestKind::upgrade) json_.key("_upgrade").boolean(true);
    if (entry_.hint != 0) json_.key("_hint").number(entry_.hint);
    write_headers(request.headers, false);
    json_.key("queryString").array();
    for (const Parameter& parameter : parse_parameters(request.url.query.value_or(""))) {
      open_line().key("name").text(parameter.name).key("value").text(parameter.value).end();
    }
    json_.end();
    if (!body.empty()) {
      json_.key("postData").object().key("mimeType").text(content_type(request.headers));
      has_lines ? write_lines("_lines", body)
                : write_body(json_, request.headers, body, "_encoding");
      json_.end();
    }
    json_.key("headersSize").raw("-1");
    json_.key("bodySize")
        .raw(entry_.has_any_request_body || has_lines ? "-1" : std::to_string(body.size()))
        .end();
  }

  void write_pieces(bool has_lines) {
    json_.key("_pieces").array();
    std::size_t offset = 0;
    for (const Piece& piece : entry_.pieces) {
      open_line();
      if (has_lines) {
        write_lines("lines", entry_.body.view().substr(std::exchange(offset, offset + piece.size),
                                                       piece.size));
      } else {
        json_.key("size").number(piece.size);
      }
      if (!is_stable_) write_time("time", piece.due.time);
      if (piece.due.after != 0) json_.key("after").number(piece.due.after);
      write_orders("needs", piece.due.needs);
      json_.end();
    }
    json_.end();
  }

  void write_response(const ResponseHead& head) {
    json_.key("response").object().key("status").number(static_cast<std::uint64_t>(head.status));
    write_bytes("statusText", head.status_text, "_statusTextBytes");
    write_headers(head.headers, true);
    const bool has_lines =
        goes_in_lines(head.headers, entry_.body.view()) && !entry_.pieces.empty();
    json_.key("content").object().key("size").raw(has_lines ? "-1"
                                                            : std::to_string(entry_.body.size()));
    json_.key("mimeType").text(content_type(head.headers));
    if (entry_.is_raw) json_.key("_raw").boolean(true);
    if (!entry_.not_recorded.empty()) {
      json_.key("_notRecorded").text(entry_.not_recorded);
    } else if (!has_lines) {
      write_body(json_, head.headers, entry_.body.view(), "encoding");
    }
    json_.end().key("redirectURL").text(header_value(head.headers, "location"));
    json_.key("headersSize").raw("-1").key("bodySize").raw("-1");
    if (!entry_.pieces.empty()) write_pieces(has_lines);
    if (entry_.end_due.after != 0) json_.key("_endAfter").number(entry_.end_due.after);
    write_orders("_endNeeds", entry_.end_due.needs);
    // A WebSocket stays open unless it says otherwise.
    if (has_messages() ? !entry_.is_open && !entry_.failure : entry_.is_open)
      json_.key("_open").boolean(entry_.is_open);
    if (entry_.failure) {
      json_.key("_failure");
      open_line().key("kind").text(to_string(entry_.failure->kind));
      json_.key("message").text(entry_.failure->message).key("sent").boolean(entry_.was_sent).end();
    }
    json_.end();
  }

  JsonWriter json_;  // three levels in: log.entries
  const Entry& entry_;
  bool is_stable_;
};

}  // namespace

void write_entry(Buffer& out, const Entry& entry, EntryStyle style) {
  EntryWriter(out, entry, style).write();
}

}  // namespace exec_server::recording
