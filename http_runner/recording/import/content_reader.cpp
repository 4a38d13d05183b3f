#include "http_runner/recording/import/content_reader.h"

#include "http_runner/recording/http_text.h"
#include "http_runner/recording/import/saved_content.h"
#include "protocol/base64.h"
#include "support/file.h"
#include "support/json/damage.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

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
  if (!source.folder) json.fail("names another file, which a cassette may not");
  if (json.text().find('/') != std::string_view::npos) {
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
  if (const JsonField lines = json["_lines"]) {
    if (text) lines.fail("cannot be given beside text");
    return join_lines(lines);
  }
  if (!text) return std::nullopt;
  if (equals_ignoring_case(encoding.text(), "base64")) return read_base64(text);
  if (!encoding.text().empty() && !to_lower(encoding.text()).starts_with("utf")) {
    encoding.fail("must be base64, or absent for text");
  }
  if (source.has_escaped_bytes) return Buffer(restore_escaped_bytes(text.text()));
  return Buffer(text.text());
}

// A form that was saved only as a list of its fields.
std::optional<Buffer> read_params(const JsonField& json, Headers& headers) {
  const bool is_multipart = to_lower(content_type(headers)).starts_with("multipart/form-data");
  if (json.as(JsonType::array).size == 0 || !(is_multipart || is_form(headers, "")))
    return std::nullopt;
  constexpr std::string_view kBoundary = "saved-as-params";
  Buffer body;
  json.for_each([&](const JsonField& field) {
    const std::string_view name = field["name"].text();
    const std::string_view value = field["value"].text();
    const JsonField file = field["fileName"];
    if (!is_multipart) {
      return body.append(fmt::format("{}{}={}", body.empty() ? "" : "&", percent_encode(name, ""),
                                     percent_encode(value, "")));
    }
    body.append(fmt::format("--{}\r\nContent-Disposition: form-data; name=\"{}\"{}\r\n\r\n{}\r\n",
                            kBoundary, name,
                            file || value == "(binary)"
                                ? fmt::format("; filename=\"{}\"", file ? file.text() : kRedacted)
                                : "",
                            value));
  });
  if (!is_multipart) return body;
  body.append(fmt::format("--{}--\r\n", kBoundary));
  remove_header(headers, "content-type");
  headers.push_back({"content-type", fmt::format("multipart/form-data; boundary={}", kBoundary)});
  return body;
}

// Browsers save an upload without the bytes of its files, which must then match any.
void mark_unsaved_files(Entry& entry) {
  const std::string_view body = entry.request_body.view();
  if (parse_unsigned(header_value(entry.request.headers, "content-length")) == body.size()) return;
  std::string marked;
  const char* rest = body.data();
  for (const FormPart& part : parse_multipart(entry.request.headers, body)) {
    const bool is_unsaved = part.content.empty() || part.content == "(binary)" ||
                            part.content.find(kReplacementCharacter) != std::string_view::npos;
    if (!part.file_name || !is_unsaved) continue;
    marked.append(rest, part.content.data()).append(kRedacted);
    rest = part.content.data() + part.content.size();
  }
  if (!marked.empty()) entry.set_request_body(marked.append(rest, body.data() + body.size()));
}

}  // namespace

Buffer join_lines(const JsonField& lines) {
  Buffer text;
  lines.for_each([&](const JsonField& line) { text.append(line.required().text()); });
  return text;
}

void read_post_data(const JsonField& request, const EntrySource& source, Entry& entry) {
  Headers& headers = entry.request.headers;
  const JsonField data = request["postData"];
  const std::string_view type = data["mimeType"].text();
  if (!type.empty() && content_type(headers).empty())
    headers.push_back({"content-type", std::string(type)});
  std::optional<Buffer> body = read_body(data, data["_encoding"], source);
  if (!body || body->empty()) {
    if (std::optional<Buffer> form = read_params(data["params"], headers)) body = std::move(form);
  }
  if (body) entry.set_request_body(body->view());
  if (source.is_imported) mark_unsaved_files(entry);
  // Playwright gives an empty text for an upload that it could not see.
  const JsonField size = request["bodySize"];
  entry.has_any_request_body =
      entry.request_body.empty() && (size.number() > 0 || (!body && (!size || size.number() < 0)));
}

void read_content(const JsonField& response, const EntrySource& source, Entry& entry) {
  const JsonField json = response["content"];
  const JsonField encoding = json["encoding"];
  Headers& headers = entry.head.headers;
  // An entry with pieces says itself what its bytes are, and may have been edited since.
  const bool is_exact = response["_pieces"] || entry.is_raw;
  const SavedContent saved(response, headers, source.is_by_hand);
  std::optional<Buffer> body = is_exact ? std::nullopt : saved.find_disguised_bytes();
  const bool is_text = !body && encoding.text().empty();
  if (!body) body = read_body(json, encoding, source);
  if (body) entry.body = std::move(*body);

  const int status = entry.head.status;
  const bool is_redirect = status / 100 == 3 && find_header(headers, "location") != nullptr;
  // A 304 may have to stand for the 200 that the browser had in its cache.
  const bool is_cached = status == 304 && (!entry.body.empty() ||
                                           (json["size"].is_number() && json["size"].number() > 0));
  const bool needs_body = status != 0 &&
                          can_have_body(to_upper(entry.request.method), is_cached ? 200 : status) &&
                          !is_redirect && !response["_failure"] && !entry.is_open;
  if (!is_exact) {
    entry.is_raw = saved.is_still_encoded(entry.body.view());
    if (needs_body && entry.not_recorded.empty())
      entry.not_recorded = saved.find_fault(entry.body.view(), entry.is_raw);
  }

  // HAR holds text as Unicode, whatever charset it came in.
  const std::string_view text = json["text"].text();
  if (is_text && depends_on_charset(headers, text) && !text.empty() && is_utf8(entry.body.view())) {
    for (Header& header : headers) {
      const std::string_view charset = type_parameter(header.value, "charset");
      if (header.name != "content-type" || charset.empty()) continue;
      header.value.replace(static_cast<std::size_t>(charset.data() - header.value.data()),
                           charset.size(), "utf-8");
    }
  }
}

}  // namespace exec_server::recording
