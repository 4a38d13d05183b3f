#include "http_runner/secrets/secret.h"

#include <algorithm>

#include "protocol/base64.h"
#include "protocol/url.h"

namespace exec_server {
namespace {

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
    // As in a URL or a form, and in JSON, where some writers escape the slash and some do not.
    texts.insert(texts.end(), {form, percent_encode(form, "-._~"), with_backslashes(form, "\"\\"),
                               with_backslashes(form, "\"\\/")});
  }
  if (basic_user) texts.push_back(value.substr(0, value.find('=')));
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

}  // namespace exec_server
