#include "protocol/url.h"

#include <array>

#include "protocol/ip_address.h"
#include "protocol/url_host.h"
#include "support/text.h"

namespace exec_server {
namespace {

// The bytes that a part of a URL must percent-encode: these, controls, space and all non-ASCII.
class EncodeSet {
 public:
  constexpr explicit EncodeSet(std::string_view punctuation) {
    for (std::size_t byte = 0; byte < members_.size(); ++byte) {
      members_[byte] = byte <= ' ' || byte >= 0x7F;
    }
    for (const char c : punctuation) {
      members_[static_cast<unsigned char>(c)] = true;
    }
  }

  void append(std::string& out, std::string_view text) const {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    std::size_t copied = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      if (!members_[byte]) continue;
      out += text.substr(copied, i - copied);
      out += {'%', kDigits[byte >> 4U], kDigits[byte & 15U]};
      copied = i + 1;
    }
    out += text.substr(copied);
  }

 private:
  std::array<bool, 256> members_{};
};

constexpr EncodeSet kQuerySet("\"#<>'");
constexpr EncodeSet kPathSet("\"#<>?^`{}");
constexpr EncodeSet kUserinfoSet("\"#<>?^`{}/:;=@[\\]|");

bool is_slash(char c) { return c == '/' || c == '\\'; }
bool is_tab_or_newline(char c) { return c == '\t' || c == '\n' || c == '\r'; }

std::string_view take_until_slash(std::string_view& text) {
  const auto size =
      static_cast<std::size_t>(std::find_if(text.begin(), text.end(), is_slash) - text.begin());
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

std::string_view trim_controls(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') {
    text.remove_prefix(1);
  }
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') {
    text.remove_suffix(1);
  }
  return text;
}

// In lower case; empty if the text has none.
std::string take_scheme(std::string_view& text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = to_lower(text[i]);
    if (c >= 'a' && c <= 'z') continue;
    if (i > 0 && c == ':') {
      std::string scheme = to_lower(text.substr(0, i));
      text.remove_prefix(i + 1);
      return scheme;
    }
    if (i == 0 || !(is_digit(c) || c == '+' || c == '-' || c == '.')) break;
  }
  return "";
}

std::optional<Error> set_authority(Url& url, std::string_view authority) {
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const std::string_view userinfo = authority.substr(0, at);
    const std::size_t colon = userinfo.find(':');
    kUserinfoSet.append(url.username, userinfo.substr(0, colon));
    if (colon < at) kUserinfoSet.append(url.password, userinfo.substr(colon + 1));
    authority.remove_prefix(at + 1);
  }
  const std::size_t colon =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  auto host = parse_host(authority.substr(0, colon));
  if (!host) return host.error();
  url.host_kind = host->kind;
  url.host = std::move(host->text);
  url.port = url.default_port();
  if (colon != std::string_view::npos && colon + 1 < authority.size()) {
    const auto port = parse_unsigned(authority.substr(colon + 1));
    if (!port || *port > 65535) return Error{"invalid port number"};
    url.port = static_cast<std::uint16_t>(*port);
  }
  return std::nullopt;
}

// 1 for ".", 2 for "..", however they are spelt, and 0 for any other segment.
int count_dots(std::string_view segment) {
  int dots = 0;
  for (; !segment.empty(); ++dots) {
    const bool is_encoded = equals_ignoring_case(segment.substr(0, 3), "%2e");
    if (dots == 2 || (!is_encoded && segment.front() != '.')) return 0;
    segment.remove_prefix(is_encoded ? 3 : 1);
  }
  return dots;
}

// `path` ends in a slash, which stands for the start of the first segment.
void append_segments(std::string& path, std::string_view segments) {
  while (true) {
    const std::string_view segment = take_until_slash(segments);
    const int dots = count_dots(segment);
    if (dots == 2 && path.size() > 1) path.resize(path.rfind('/', path.size() - 2) + 1);
    if (dots == 0) kPathSet.append(path, segment);
    if (segments.empty()) return;
    if (dots == 0) path += '/';
    segments.remove_prefix(1);
  }
}

void append_authority(std::string& out, const Url& url) {
  out += url.host;
  if (url.port == url.default_port()) return;
  out += ':';
  out += std::to_string(url.port);
}

std::string origin_with_room(const Url& url, std::size_t room) {
  std::string text;
  text.reserve(std::string_view("https://:65535").size() + url.host.size() + room);
  text += url.is_https ? "https://" : "http://";
  append_authority(text, url);
  return text;
}

}  // namespace

std::string Url::authority() const {
  std::string text;
  append_authority(text, *this);
  return text;
}

std::string Url::origin() const { return origin_with_room(*this, 0); }

bool Url::is_loopback() const {
  const auto address = IpAddress::parse(host);
  return address ? address->is_loopback() : is_localhost(host);
}

void Url::keep_path_as_written(std::string_view text) {
  text = text.substr(0, text.find_first_of("?#"));
  const std::size_t start = text.find("://");
  const std::size_t end = start == text.npos ? start : text.find_first_of("/\\", start + 3);
  // Any other shape has been mended by the parser, and stays so.
  if (end == text.npos || end == start + 3 || text[end] != '/' || text.substr(end) == path ||
      !std::ranges::all_of(text, [](unsigned char c) { return c > ' '; }))
    return;
  written_path.clear();
  constexpr EncodeSet kNotAscii("");
  kNotAscii.append(written_path, text.substr(end));
  if (written_path == path) written_path.clear();
}

std::string Url::target() const { return query ? path_as_sent() + '?' + *query : path_as_sent(); }

std::string Url::without_query() const { return origin_with_room(*this, path.size()) + path; }

std::string Url::to_string() const {
  if (!query) return without_query();
  return origin_with_room(*this, path.size() + 1 + query->size()) + path + '?' + *query;
}

Result<Url, UrlError> parse_url(std::string_view text, const Url* base) {
  text = trim_controls(text);
  std::string cleaned;
  if (std::any_of(text.begin(), text.end(), is_tab_or_newline)) {
    cleaned = text;
    std::erase_if(cleaned, is_tab_or_newline);
    text = cleaned;
  }
  text = text.substr(0, text.find('#'));

  const std::string scheme = take_scheme(text);
  if (scheme.empty() && base == nullptr) return UrlError{"relative URL without a base", ""};
  if (!scheme.empty() && scheme != "http" && scheme != "https") {
    return UrlError{"the scheme is neither http nor https", scheme};
  }
  Url url;
  url.is_https = scheme.empty() ? base->is_https : scheme == "https";

  const std::size_t question_mark = text.find('?');
  std::string_view path = text.substr(0, question_mark);
  const bool starts_with_two_slashes = path.size() >= 2 && is_slash(path[0]) && is_slash(path[1]);
  if (base == nullptr || base->is_https != url.is_https || starts_with_two_slashes) {
    while (!path.empty() && is_slash(path.front())) {
      path.remove_prefix(1);
    }
    if (auto error = set_authority(url, take_until_slash(path))) {
      return UrlError{std::move(error->message), ""};
    }
  } else {
    url = *base;
  }

  if (!path.empty()) {
    const bool is_absolute = is_slash(path.front());
    url.path.resize(is_absolute ? 1 : url.path.rfind('/') + 1);
    append_segments(url.path, path.substr(is_absolute ? 1 : 0));
    url.query.reset();
  }
  if (question_mark != std::string_view::npos) {
    kQuerySet.append(url.query.emplace(), text.substr(question_mark + 1));
  }
  return url;
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char c : text) {
    if (is_digit(c) || is_letter(c) || kept.find(c) != std::string_view::npos) {
      result += c;
    } else {
      result += '%' + to_upper(to_hex({&c, 1}));
    }
  }
  return result;
}

std::string percent_decode(std::string_view text) {
  std::string bytes;
  for (std::size_t percent = text.find('%'); percent != std::string_view::npos;
       percent = text.find('%')) {
    bytes += text.substr(0, percent);
    text.remove_prefix(percent + 1);
    const std::optional<unsigned> byte = hex_at(text, 0, 2);
    bytes += static_cast<char>(byte.value_or('%'));
    if (byte) text.remove_prefix(2);
  }
  bytes += text;
  return bytes;
}

std::string form_decode(std::string_view text) {
  return percent_decode(replace_all(text, "+", " "));
}

}  // namespace exec_server
