#include "http_runner/inspect/readings.h"

#include <fmt/core.h>

#include <array>
#include <span>

#include "protocol/digest.h"
#include "support/units.h"

namespace exec_server {
namespace {

bool is_plain_charset(std::string_view parameter, bool is_form) {
  constexpr std::array<std::string_view, 5> kKnown = {"charset=utf-8", "charset=utf8",
                                                      "charset=iso-8859-1", "charset=us-ascii",
                                                      "charset=windows-1252"};
  return is_listed(std::span(kKnown).first(is_form ? kKnown.size() : 2),
                   replace_all(parameter, "\"", ""));
}

}  // namespace

std::string loose_key(std::string_view key) {
  const std::string text = to_lower(key.substr(0, key.find('\0')));
  return is_ascii(text) ? text : replace_all(replace_all(text, "\u017F", "s"), "\u212A", "k");
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongestShown = 16 * kKiB;
  if (text.size() <= kLongestShown) return std::string(text);
  return fmt::format("{} and {} more bytes; the SHA-256 of all is {}",
                     printable(text, kLongestShown), text.size() - kLongestShown,
                     to_hex(sha256(text)));
}

std::optional<Error> check_encoding(const Headers& headers, bool is_form) {
  for (const std::string& coding : header_items(headers, "content-encoding")) {
    if (coding != "identity") return Error{"the body has a Content-Encoding"};
  }
  for (const std::string& type : header_items(headers, "content-type")) {
    for (const std::string_view part : split_list(type, ';')) {
      if (part.find("charset") == std::string_view::npos) continue;
      if (!is_plain_charset(part, is_form)) return Error{"the body's charset is not UTF-8"};
    }
  }
  return std::nullopt;
}

}  // namespace exec_server
