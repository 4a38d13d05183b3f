#include "http_runner/secrets/secret.h"

#include <algorithm>

#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server {
namespace {

// As in a Location header or a form.
std::string as_url_component(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_letter = to_lower(c) != to_upper(c);
    if (is_letter || is_digit(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      encoded += c;
    } else {
      encoded += '%';
      encoded += to_upper(to_hex({&c, 1}));
    }
  }
  return encoded;
}

std::string with_backslashes(std::string_view text, std::string_view before) {
  std::string escaped;
  for (const char c : text) {
    if (before.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

void Secret::set_value(const std::string& text) {
  value = basic_user ? to_base64(*basic_user + ':' + text) : text;
  texts.clear();
  for (const std::string& form : {text, value}) {
    // Some JSON writers escape the slash, and some do not.
    texts.insert(texts.end(), {form, as_url_component(form), with_backslashes(form, "\"\\"),
                               with_backslashes(form, "\"\\/")});
  }
  if (basic_user) texts.push_back(value.substr(0, value.find('=')));
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

}  // namespace exec_server
