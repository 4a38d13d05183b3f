#include "http_runner/policy/hint.h"

#include <fmt/ranges.h>

#include <array>
#include <set>

#include "http_runner/policy/host_pattern.h"
#include "support/text.h"

namespace exec_server::policy {
namespace {

constexpr std::size_t kMostHintedMethods = 8;
constexpr std::size_t kLongestName = 254;
constexpr std::size_t kLongestHintedPath = 1000;

template <typename Texts>
std::string list_line(std::string_view key, const Texts& texts) {
  std::vector<std::string> items;
  std::transform(texts.begin(), texts.end(), std::back_inserter(items), toml_string);
  return items.empty() ? "" : fmt::format("\n{} = [{}]", key, fmt::join(items, ", "));
}

std::string host_and_port(const Url& url) {
  return fmt::format("{}{}", without_trailing_dots(url.host),
                     url.port == url.default_port() ? "" : fmt::format(":{}", url.port));
}

// None if a rule cannot list them all.
std::set<std::string> methods_of(const Subject& subject) {
  std::set<std::string> methods{to_upper(subject.request.method)};
  for (const std::string_view method : subject.method_overrides) {
    methods.insert(to_upper(method));
  }
  const bool can_be_listed = methods.size() <= kMostHintedMethods && !methods.contains("*") &&
                             std::all_of(methods.begin(), methods.end(), is_http_token);
  return can_be_listed ? methods : std::set<std::string>();
}

// The whole path, which spells out whatever is ambiguous in it.
std::string prefix_of(const Subject& subject) {
  const std::string whole = replace_all(subject.request.url.path, "*", "%2A");
  if (whole.size() <= kLongestHintedPath) return whole;
  const std::string start = whole.substr(0, whole.rfind('/', kLongestHintedPath) + 1);
  return subject.path().is_surely_under(Path(start)) ? start : whole;
}

bool can_name_client(std::string_view client) {
  // A server that has only these identities refuses `clients`.
  return client != "anonymous" && client != "token" && client != "*" && !client.empty() &&
         trim(client) == client && is_header_value(client) && is_utf8(client);
}

std::string mcp_lines(const McpCall& call) {
  return list_line("mcp_methods", std::array{call.method}) +
         (call.is_tool_call() ? list_line("mcp_tools", std::array{call.tool}) : "");
}

}  // namespace

std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == 0x7F) {
      result += fmt::format("\\u{:04X}", static_cast<unsigned char>(c));
      continue;
    }
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::optional<std::string> pattern_for(const Url& url) {
  // A star would allow far more, and without its dots "1.2.3.4.." is an address and not a name.
  if (url.host.size() > kLongestName || url.host.find('*') != std::string::npos)
    return std::nullopt;
  std::string text = fmt::format("{}://{}", url.scheme(), host_and_port(url));
  const auto pattern = HostPattern::parse(text);
  const bool is_name = url.host_kind == HostKind::domain;
  if (!pattern || is_name != (pattern->kind == HostPattern::Kind::name)) return std::nullopt;
  return text;
}

std::string allow_block(const Subject& subject, const std::vector<std::string>& hosts) {
  const RequestKind kind = subject.request.kind;
  std::string block = "[[allow]]" + list_line("hosts", hosts);
  if (kind != RequestKind::tunnel) {
    block += list_line("methods", methods_of(subject));
    block += list_line("paths", std::array{prefix_of(subject)});
  }
  if (can_name_client(subject.client)) block += list_line("clients", std::array{subject.client});
  if (subject.mcp_call != nullptr) block += mcp_lines(*subject.mcp_call);
  if (kind == RequestKind::upgrade) block += "\nupgrade = true";
  if (kind == RequestKind::tunnel) block += "\ntunnel = true";
  return block;
}

std::string allow_flag(const Url& url) {
  const std::string_view quote = url.host_kind == HostKind::ipv6 ? "'" : "";
  return fmt::format("--allow {0}{1}{0}", quote, host_and_port(url));
}

}  // namespace exec_server::policy
