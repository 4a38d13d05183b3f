#include "http_runner/recording/record/passages.h"

#include "http_runner/recording/http_text.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

bool holds_url(std::string_view header) {
  return header == "location" || header == "referer" || header == "content-location";
}

TextSpan span_in(std::string_view whole, std::string_view part) {
  const auto start = static_cast<std::size_t>(part.data() - whole.data());
  return {start, start + part.size()};
}

}  // namespace

Passage header_passage(const Header& header, Side side) {
  const auto& [name, value, capitals] = header;
  // Their values say how to read the body.
  if (name == "content-length" || name == "content-encoding") return {};
  Passage passage{value, side, holds_url(name) ? TextKind::url : TextKind::other};
  // A browser can set no other header, so a token goes here, alone or after a dot. As in a cookie,
  // only its looks give it away.
  if (name == "sec-websocket-protocol") {
    for (const std::string_view item : split_list(value)) {
      passage.named.push_back(
          {name, span_in(value, item.substr(item.rfind('.') + 1)), NamedValue::Place::cookie});
    }
    return passage;
  }
  if (name != "cookie" && name != "set-cookie") {
    passage.named.push_back({name, {0, value.size()}});
    return passage;
  }
  // With their names and attributes left, a client's cookie jar still works in replay.
  passage.kind = TextKind::program;
  const std::string_view cookies =
      passage.text.substr(0, name == "cookie" ? value.size() : value.find(';'));
  for (const std::string_view cookie : split_list(cookies, ';')) {
    std::string_view content = cookie.substr(cookie.find('=') + 1);
    if (content.size() > 1 && content.starts_with('"') && content.ends_with('"'))
      content = content.substr(1, content.size() - 2);
    passage.named.push_back({cookie.substr(0, cookie.find('=')), span_in(value, content),
                             NamedValue::Place::cookie, name});
  }
  return passage;
}

Passage body_passage(const Headers& headers, std::string_view body, Side side) {
  const bool is_program = to_lower(content_type(headers)).find("javascript") != std::string::npos;
  Passage passage{body, side,
                  is_program               ? TextKind::program
                  : is_form(headers, body) ? TextKind::form
                                           : TextKind::other};
  for (const FormPart& part : parse_multipart(headers, body)) {
    passage.named.push_back({part.name, span_in(body, part.content)});
  }
  return passage;
}

Passage request_body_passage(const Request& request, std::string_view decoded_body) {
  Passage passage = body_passage(request.headers, decoded_body, Side::request);
  // Only the path says that this stores a secret with Google. Its checksum would let it be guessed.
  const std::string path = percent_decode(request.url.path);
  if (path.ends_with(":addVersion") && path.find("/secrets/") != std::string::npos) {
    find_named_values(
        decoded_body, TextKind::other,
        [](std::string_view name) { return name.starts_with("data"); },
        [&](const NamedValue& data) {
          passage.named.push_back({"secret data", data.span, data.place});
        });
  }
  return passage;
}

Passage message_passage(const RecordedMessage& message) {
  return {message.data, message.is_sent ? Side::request : Side::response};
}

TextSpan host_in(const Header& header) {
  const std::string_view url = header.value;
  const std::size_t slashes = url.find_first_of("/?#");
  if (!holds_url(header.name) || slashes == std::string_view::npos ||
      !url.substr(slashes).starts_with("//"))
    return {};
  const std::string_view authority =
      url.substr(slashes + 2, url.substr(slashes + 2).find_first_of("/?#"));
  return span_in(url, authority.substr(authority.rfind('@') + 1));
}

}  // namespace exec_server::recording
