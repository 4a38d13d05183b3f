#include "http_runner/recording/format/entry_writer.h"

#include <fmt/core.h>

#include "http_runner/recording/format/http_text.h"
#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Writes JSON with one member to a line, except in the objects that are opened as one line.
class IndentedJson {
 public:
  explicit IndentedJson(Buffer& out) : out_(out) {}

  // An empty name is for an item of an array.
  void open(std::string_view name, char bracket) {
    literal(name, {&bracket, 1});
    ++depth_;
    is_first_ = true;
  }
  void open_line(std::string_view name) {
    open(name, '{');
    is_one_line_ = true;
  }
  void close(char bracket) {
    --depth_;
    if (!is_first_ && !is_one_line_) break_line();
    out_.append(bracket);
    is_first_ = is_one_line_ = false;
  }

  void literal(std::string_view name, std::string_view json) {
    if (!is_first_) out_.append(is_one_line_ ? ", " : ",");
    if (!is_one_line_) break_line();
    is_first_ = false;
    if (!name.empty()) {
      append_json_string(out_, name);
      out_.append(": ");
    }
    out_.append(json);
  }
  void text(std::string_view name, std::string_view value) {
    literal(name, "");
    append_json_string(out_, value);
  }
  void number(std::string_view name, std::uint64_t value) {
    literal(name, "");
    append_json_number(out_, value);
  }
  void milliseconds(std::string_view name, Duration value) {
    const auto micro = std::chrono::duration_cast<std::chrono::microseconds>(value).count();
    literal(name, fmt::format("{}.{:03}", micro / 1000, micro % 1000));
  }
  template <typename Pairs>
  void pairs(std::string_view name, const Pairs& items) {
    open(name, '[');
    for (const auto& item : items) {
      open_line("");
      text("name", item.name);
      text("value", item.value);
      close('}');
    }
    close(']');
  }

 private:
  void break_line() {
    constexpr std::string_view kBreak = "\n                ";
    out_.append(kBreak.substr(0, 1 + 2 * depth_));
  }

  Buffer& out_;
  std::size_t depth_ = 3;  // inside log.entries
  bool is_first_ = true;
  bool is_one_line_ = false;
};

void write_body(IndentedJson& json, const Headers& headers, std::string_view body,
                std::string_view encoding_field) {
  const auto is_binary = [](char c) { return static_cast<unsigned char>(c) < '\t'; };
  if (is_utf8(body) && std::none_of(body.begin(), body.end(), is_binary) &&
      !depends_on_charset(headers, body)) {
    return json.text("text", body);
  }
  json.text(encoding_field, "base64");
  json.text("text", to_base64(body));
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

void write_request(IndentedJson& json, const Entry& entry) {
  const Request& request = entry.request;
  json.open("request", '{');
  json.text("method", request.method);
  json.text("url", as_strict_uri(request.url));
  json.text("httpVersion", "HTTP/1.1");
  json.literal("cookies", "[]");
  json.pairs("headers", request.headers);
  json.pairs("queryString", parse_parameters(request.url.query.value_or("")));
  if (!request.body.empty()) {
    json.open("postData", '{');
    json.text("mimeType", content_type(request.headers));
    write_body(json, request.headers, request.body, "_encoding");
    json.close('}');
  }
  json.literal("headersSize", "-1");
  json.literal("bodySize", entry.has_any_request_body ? "-1" : std::to_string(request.body.size()));
  json.close('}');
}

void write_pieces(IndentedJson& json, const std::vector<Piece>& pieces) {
  json.open("_pieces", '[');
  for (const Piece& piece : pieces) {
    json.open_line("");
    json.number("size", piece.size);
    json.milliseconds("time", piece.due.time);
    if (piece.due.after != 0) json.number("after", piece.due.after);
    json.close('}');
  }
  json.close(']');
}

void write_response(IndentedJson& json, const Entry& entry) {
  const Headers& headers = entry.head.headers;
  json.open("response", '{');
  json.number("status", static_cast<std::uint64_t>(entry.head.status));
  json.text("statusText", "");
  json.text("httpVersion", "HTTP/1.1");
  json.literal("cookies", "[]");
  json.pairs("headers", headers);
  json.open("content", '{');
  json.number("size", entry.body.size());
  json.text("mimeType", content_type(headers));
  if (entry.is_raw) json.literal("_raw", "true");
  if (entry.not_recorded.empty()) {
    write_body(json, headers, entry.body.view(), "encoding");
  } else {
    json.text("_notRecorded", entry.not_recorded);
  }
  json.close('}');
  const std::string* location = find_header(headers, "location");
  json.text("redirectURL", location != nullptr ? *location : "");
  json.literal("headersSize", "-1");
  json.literal("bodySize", "-1");
  if (!entry.pieces.empty()) write_pieces(json, entry.pieces);
  if (entry.end_due.after != 0) json.number("_endAfter", entry.end_due.after);
  if (entry.is_open) json.literal("_open", "true");
  if (entry.failure) {
    json.open_line("_failure");
    json.text("kind", to_string(entry.failure->kind));
    json.text("message", entry.failure->message);
    json.literal("sent", entry.was_sent ? "true" : "false");
    json.close('}');
  }
  json.close('}');
}

}  // namespace

void write_entry(Buffer& out, const Entry& entry) {
  IndentedJson json(out);
  json.open("", '{');
  // First, because a write that was cut off is known by it.
  json.text("startedDateTime", format_timestamp(entry.started));
  json.milliseconds("time", entry.end_due.time);
  json.number("_order", entry.order);
  write_request(json, entry);
  write_response(json, entry);
  json.literal("cache", "{}");
  json.open_line("timings");
  json.number("send", 0);
  json.milliseconds("wait", entry.head_due.time);
  json.milliseconds("receive", std::max(entry.end_due.time - entry.head_due.time, Duration()));
  json.close('}');
  json.close('}');
}

}  // namespace exec_server::recording
