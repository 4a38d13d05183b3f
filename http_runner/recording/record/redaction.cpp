#include "http_runner/recording/record/redaction.h"

#include "http_runner/recording/coding.h"
#include "http_runner/recording/http_text.h"
#include "http_runner/recording/record/escapes.h"
#include "http_runner/secrets/codings.h"
#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

bool holds_url(std::string_view header) {
  return header == "location" || header == "referer" || header == "content-location";
}

TextKind kind_of_body(const Headers& headers, std::string_view body) {
  if (to_lower(content_type(headers)).find("javascript") != std::string::npos)
    return TextKind::program;
  return is_form(headers, body) ? TextKind::form : TextKind::other;
}

TextKind kind_at_depth(TextKind kind, int depth) {
  return depth == 0 || kind == TextKind::program ? kind : TextKind::other;
}

}  // namespace

void Redactor::redact(Entry& entry, std::span<const std::string> secrets) {
  Request& request = entry.request;
  secrets_ = TextSet(secrets);
  known_.make_room();
  noted_ = 0;
  const std::optional<Buffer> decoded_request = decode_whole(request.headers, request.body.bytes());
  if (decoded_request) request.body = decoded_request->view();
  note_request(request);
  const bool has_sent_credential = noted_ > 0;

  // All is noted before anything is hidden, because a value may be named only where it comes last.
  std::optional<DecodedBody> decoded;
  if (!entry.body.empty() && is_still_encoded(entry.head.headers)) decoded.emplace(entry);
  Buffer& body = decoded ? decoded->bytes : entry.body;
  const TextKind kind = kind_of_body(entry.head.headers, body.view());
  note_credentials(entry.head.headers);
  note_named(body.view(), kind, true);

  hide_in_request_body(entry, std::exchange(request.body, entry.request_body.view()).bytes());
  for (const SecretHeader& secret : request.secret_headers) {
    request.headers.push_back({secret.name, std::string(kRedacted)});
  }
  hide_in(request.headers);
  request.url.path = hide_in_path(request.url.path);
  if (request.url.query) request.url.query = hide(*request.url.query, TextKind::url);

  hide_in(entry.head.headers);
  entry.head.status_text = hide(entry.head.status_text, TextKind::other);
  if (entry.failure) entry.failure->message = hide(entry.failure->message, TextKind::other);
  if (decoded && !decoded->is_all && has_sent_credential) {
    entry.not_recorded = "it cannot be decoded, so it may hide a credential of the request";
    entry.body = Buffer();
    entry.pieces.clear();
  } else if (blank(body, kind) && decoded) {
    decoded->move_to(entry);  // a body that hides a credential under its coding is kept decoded
  } else if (decoded && !decoded->is_all) {
    blank(entry.body, kind);
  }
}

void Redactor::note(std::string_view value) {
  // A password that is "password" is no secret, and the word is everywhere.
  if (!names_.lists(value) && known_.add(value)) ++noted_;
}

void Redactor::note_named(std::string_view text, TextKind kind, bool is_from_origin) {
  const auto find_named = [&](std::string_view view, int depth, std::vector<TextSpan>& found) {
    names_.find_values(view, kind_at_depth(kind, depth), found);
  };
  for (const TextSpan span : joined(find_under_escapes(text, find_named))) {
    const std::string_view value = part_of(text, span);
    if (is_from_origin && is_label(text.substr(0, span.start), value)) continue;
    note(value);
    if (value.find_first_of("\\%+") == std::string_view::npos) continue;
    note(without_json_escapes(value));
    note(percent_decode(value));
    if (kind == TextKind::form || kind == TextKind::url) note(form_decode(value));
  }
}

void Redactor::note_cookie(std::string_view cookie) {
  const std::string_view content = cookie.substr(cookie.find('=') + 1);
  const std::string unquoted = replace_all(content, "\"", "");
  if (const std::string plain = percent_decode(unquoted); is_like_a_token(plain)) {
    note(unquoted);
    note(plain);
  } else if (known_.add(cookie, cookie.size() - content.size())) {
    ++noted_;  // it may be a setting, so it counts only behind its name
  }
}

void Redactor::note_credentials(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (name == "cookie" || name == "set-cookie") {
      for (const std::string_view cookie : split_list(
               std::string_view(value).substr(0, name == "cookie" ? value.size() : value.find(';')),
               ';')) {
        note_cookie(cookie);
      }
    } else if (names_.has_header(name)) {
      const std::string token = value.substr(value.rfind(' ') + 1);  // without "Bearer"
      note(token);
      if (!name.ends_with("authorization") || token.size() < KnownValues::kShortest) note(value);
      if (Buffer pair; to_lower(value).starts_with("basic ") && !decode_base64(token, pair)) {
        // Some services take a key as the user, with any password or none.
        const std::string_view text = pair.view();
        const std::string_view user = text.substr(0, text.find(':'));
        const std::string_view password = text.substr(text.find(':') + 1);
        if (password.size() <= 1 || is_like_a_token(user)) note(user);
        note(password);
      }
    } else {
      note_named(value, holds_url(name) ? TextKind::url : TextKind::other, false);
    }
  }
}

void Redactor::note_request(const Request& request) {
  const std::string_view body = request.body.bytes();
  note_credentials(request.headers);
  note_named(request.url.query.value_or(""), TextKind::url, false);
  note_named(body, kind_of_body(request.headers, body), false);
  for (const FormPart& part : parse_multipart(request.headers, body)) {
    if (names_.has_field(part.name)) note(part.content);
  }
}

std::vector<TextSpan> Redactor::find(std::string_view text, TextKind kind) const {
  std::vector<TextSpan> spans =
      find_under_escapes(text, [&](std::string_view view, int depth, std::vector<TextSpan>& found) {
        names_.find_values(view, kind_at_depth(kind, depth), found);
        known_.find(view, found);
        secrets_.find_all(view, found);
      });
  return fit_to_json(text, joined(std::move(spans)));
}

std::string Redactor::hide(std::string_view text, TextKind kind) const {
  return replace_spans(text, find(text, kind));
}

std::string Redactor::hide_in_path(std::string_view path) const {
  std::string result;
  std::size_t done = 0;
  for (const TextSpan span : find(path, TextKind::url)) {
    const bool has_slash = part_of(path, span).find('/') != std::string_view::npos;
    result.append(part_of(path, {done, span.start}))
        .append(has_slash ? kRedactedSegments : kRedacted);
    done = span.end;
  }
  result.append(path.substr(done));
  return result.starts_with('/') ? result : '/' + result;
}

// A URL that may be relative. Its host stays, because the next hop is recorded under it.
std::string Redactor::hide_in_reference(std::string_view url) const {
  const std::size_t slashes = url.find_first_of("/?#");
  if (slashes == std::string_view::npos || !url.substr(slashes).starts_with("//"))
    return hide(url, TextKind::url);
  const std::size_t path = std::min(url.find_first_of("/?#", slashes + 2), url.size());
  const std::string_view authority = part_of(url, {slashes + 2, path});
  return std::string(url.substr(0, slashes + 2))
      .append(hide_secrets(authority.substr(authority.rfind('@') + 1), secrets_))
      .append(hide(url.substr(path), TextKind::url));
}

void Redactor::hide_in(Headers& headers) const {
  for (auto& [name, value] : headers) {
    const std::size_t equals = value.find('=');
    const std::size_t end = std::min(value.find(';'), value.size());
    if (name == "set-cookie" && equals < end) {
      // With its name and attributes, a client's cookie jar still works on replay.
      value = hide_secrets(value.replace(equals + 1, end - equals - 1, kRedacted), secrets_);
    } else if (names_.has_header(name)) {
      value = kRedacted;
    } else if (holds_url(name)) {
      value = hide_in_reference(value);
    } else if (name != "content-length" && name != "content-encoding") {
      value = hide(value, TextKind::other);
    }
  }
}

// `body` is the entry's, but decoded. It takes that one's place only if it holds a credential.
void Redactor::hide_in_request_body(Entry& entry, std::string_view body) const {
  const Headers& headers = entry.request.headers;
  std::vector<TextSpan> spans = find(body, kind_of_body(headers, body));
  for (const FormPart& part : parse_multipart(headers, body)) {
    const auto start = static_cast<std::size_t>(part.content.data() - body.data());
    if (names_.has_field(part.name)) spans.push_back({start, start + part.content.size()});
  }
  if (spans.empty()) return;
  entry.set_request_body(replace_spans(body, joined(std::move(spans))));
}

// At equal length, so that the pieces and Content-Length stay true.
bool Redactor::blank(Buffer& body, TextKind kind) const {
  const std::vector<TextSpan> spans = find(body.view(), kind);
  blank_spans(body, spans);
  return !spans.empty();
}

}  // namespace exec_server::recording
