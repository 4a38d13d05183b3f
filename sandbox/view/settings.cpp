#include "sandbox/view/settings.h"

#include <boost/property_tree/xml_parser.hpp>
#include <nlohmann/json.hpp>
#include <toml++/toml.h>

#include <array>
#include <sstream>

#include "http_runner/credentials/evidence.h"
#include "sandbox/environment.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// The door is the only proxy, and the only issuer of certificates.
bool is_about_the_way_out(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"proxy", "http-proxy", "https-proxy", "httpproxy", "httpsproxy", "proxies", "proxy_servers",
       "ca", "ca[]", "cafile", "cafilepath", "cainfo", "cert"});
  return is_listed(kNames, to_lower(name));
}

// Below a table of variables or headers, each name is one that a user made up.
bool is_token_setting(std::string_view table, std::string_view name, std::string_view value) {
  if (table == "http" && is_about_the_way_out(name)) return true;
  return table == "env" || table == "set"
             ? is_credential_variable(name, value) && value.find("://") == std::string_view::npos
             : is_named_credential(name, value);
}

// In a list of arguments, the one before may name it.
std::string cleaned_item(std::string_view before, std::string_view item) {
  const bool is_value = before.starts_with('-') && before.find('=') == std::string_view::npos &&
                        !item.starts_with('-');
  return is_value && is_named_credential(before, item) ? std::string(kPlaceholder)
                                                       : without_credentials(item, kPlaceholder);
}

void clean_toml(toml::node& node, std::string_view name, std::string_view before = "") {
  if (auto* text = node.as_string()) *text = cleaned_item(before, text->get());
  if (auto* items = node.as_array()) {
    std::string previous;
    for (toml::node& item : *items) {
      clean_toml(item, name, std::exchange(previous, item.value_or("")));
    }
  }
  if (auto* table = node.as_table()) {
    for (auto entry = table->begin(); entry != table->end();) {
      const bool is_token = is_token_setting(name, entry->first, entry->second.value_or(""));
      if (!is_token) clean_toml(entry->second, entry->first);
      entry = is_token ? table->erase(entry) : std::next(entry);
    }
  }
}

std::string text_of(const nlohmann::ordered_json& node) {
  return node.is_string() ? node.get<std::string>() : "";
}

void clean_json(nlohmann::ordered_json& node, std::string_view name, std::string_view before = "") {
  if (node.is_string()) node = cleaned_item(before, text_of(node));
  if (node.is_array()) {
    std::string previous;
    for (nlohmann::ordered_json& item : node) {
      clean_json(item, name, std::exchange(previous, text_of(item)));
    }
  }
  if (!node.is_object()) return;
  for (auto entry = node.begin(); entry != node.end();) {
    const bool is_token = is_token_setting(name, entry.key(), text_of(*entry));
    if (!is_token) clean_json(*entry, entry.key());
    entry = is_token ? node.erase(entry) : std::next(entry);
  }
}

void clean_xml(boost::property_tree::ptree& element) {
  element.erase("proxies");
  element.erase("servers");  // Maven's logins, which can be any header
  for (auto child = element.begin(); child != element.end();) {
    const bool is_token = is_named_credential(child->first, child->second.data());
    child->second.data() = without_credentials(child->second.data(), kPlaceholder);
    clean_xml(child->second);
    child = is_token ? element.erase(child) : std::next(child);
  }
}

std::string clean_lines(std::string_view text) {
  std::string kept;
  bool is_in_key = false;
  std::size_t dropped_indent = SIZE_MAX;
  for (const std::string_view whole : split_at(text, '\n')) {
    const std::string_view line = trim(whole);
    is_in_key |= line.find("PRIVATE KEY") != std::string_view::npos;
    if (std::exchange(is_in_key, is_in_key && line.find("-----END") == std::string_view::npos))
      continue;
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    // In YAML a value may go on below its name.
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (indent > dropped_indent) continue;
    // npm and yarn put a registry's address before the name, as in //host/:_authToken.
    const std::size_t sign = std::min(line.find_first_of("= \t"), line.size());
    std::string_view name = line.substr(0, sign);
    if (name.ends_with(':')) name.remove_suffix(1);
    name = name.substr(name.rfind(':') + 1);
    const std::string_view value =
        line.substr(std::min(line.find_first_not_of("= \t", sign), line.size()));
    const bool is_dropped = is_named_credential(name, value.empty() ? "below" : value) ||
                            is_about_the_way_out(name) ||
                            holds_any(value, std::array{"npmAuthToken", "npmAuthIdent"});
    dropped_indent = is_dropped && line.substr(0, sign).ends_with(':') ? indent : SIZE_MAX;
    if (!is_dropped) kept += without_credentials(whole, kPlaceholder) + '\n';
  }
  return kept;
}

std::string clean_text(const std::filesystem::path& format, std::string_view text) {
  std::ostringstream out;
  if (format == ".toml") {
    toml::table settings = toml::parse(text);
    clean_toml(settings, "");
    out << settings << '\n';
  } else if (format == ".json") {
    auto settings = nlohmann::ordered_json::parse(text, nullptr, true, true);
    clean_json(settings, "");
    out << settings.dump(2) << '\n';
  } else if (format == ".xml") {
    namespace xml = boost::property_tree::xml_parser;
    std::istringstream in{std::string(text)};
    boost::property_tree::ptree settings;
    xml::read_xml(in, settings, xml::no_comments | xml::trim_whitespace);
    clean_xml(settings);
    xml::write_xml(out, settings);
  } else {
    out << clean_lines(text);
  }
  return out.str();
}

}  // namespace

std::optional<std::string> without_tokens(const std::filesystem::path& file,
                                          std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (trim(text).empty()) return "";
  try {
    return clean_text(file.filename() == "config" ? ".toml" : file.extension(),
                      without_byte_order_mark(text));
  } catch (const std::exception&) {
    return std::nullopt;  // the parser's message could quote a token
  }
}

}  // namespace exec_server::client
