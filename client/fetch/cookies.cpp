#include "client/fetch/cookies.h"

#include <fmt/core.h>

#include <ctime>

#include "client/fetch/fetch_body.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxJarSize = 16 * kMiB;
constexpr std::string_view kHttpOnly = "#HttpOnly_";

enum JarColumn : std::size_t { kDomain, kHasSubdomains, kPath, kIsSecure, kExpiry, kName, kValue };

bool applies_to(const std::vector<std::string_view>& row, const Url& url) {
  const std::string domain = to_lower(row[kDomain].substr(row[kDomain].starts_with('.') ? 1 : 0));
  const std::string_view path =
      row[kPath].substr(0, row[kPath].size() - (row[kPath].ends_with('/') ? 1 : 0));
  const std::uint64_t expiry =
      parse_unsigned(row[kExpiry].substr(0, row[kExpiry].find('.'))).value_or(0);
  return (url.host == domain ||
          (row[kHasSubdomains] == "TRUE" && url.host.ends_with("." + domain))) &&
         (url.path + "/").starts_with(std::string(path) + "/") &&
         (url.is_https || row[kIsSecure] != "TRUE") &&
         (expiry == 0 || expiry > static_cast<std::uint64_t>(std::time(nullptr)));
}

}  // namespace

Result<std::string, FetchFailure> cookie_header(const std::vector<std::string>& arguments,
                                                const Url& url) {
  std::string header;
  const auto add = [&](std::string_view cookie) {
    header.append(header.empty() ? "" : "; ").append(cookie);
  };
  for (const std::string& argument : arguments) {
    if (argument.find('=') != std::string::npos) {
      add(argument);
      continue;
    }
    // As in curl, a jar that is not there yet is empty.
    if (argument != "-" && ::access(argument.c_str(), F_OK) != 0) continue;
    const auto jar = read_small_file(argument, kMaxJarSize);
    if (!jar) return jar.error();
    for (std::string_view line : split_list(*jar, '\n')) {
      if (line.starts_with(kHttpOnly)) line.remove_prefix(kHttpOnly.size());
      if (line.starts_with('#')) continue;
      std::vector<std::string_view> row = split_at(line, '\t');
      if (row.size() == kValue) row.emplace_back();
      if (row.size() != kValue + 1) {
        return FetchFailure{
            FetchStatus::read_error,
            argument +
                " is not a cookie jar, whose lines have seven columns with tabs between them"};
      }
      if (applies_to(row, url)) add(fmt::format("{}={}", row[kName], row[kValue]));
    }
  }
  return header;
}

}  // namespace exec_server::client
