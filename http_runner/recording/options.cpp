#include "http_runner/recording/options.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "protocol/headers.h"
#include "support/text.h"

namespace exec_server::recording {

std::string MatchRules::describe() const {
  std::set<std::string> words;
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      words.insert(std::string(flag) + value);
    }
  };
  add("--match-ignore query:", ignored_query);
  add("--match-ignore form:", ignored_fields);
  add("--match-ignore ", ignored_pointers);
  for (const Pattern& mask : masks) {
    words.insert("--match-mask " + mask.text());
  }
  if (!port) words.insert("--match-ignore port");
  std::string compared =
      fmt::format("{}{}{}", method ? ",method" : "", url ? ",url" : "", body ? ",body" : "");
  for (const std::string& header : std::set(headers.begin(), headers.end())) {
    compared += ",header:" + header;
  }
  words.insert("--match" + compared.replace(0, 1, " "));
  return fmt::format("{}", fmt::join(words, " "));
}

std::optional<Error> MatchRules::compare_only(std::string_view list) {
  constexpr std::string_view kHeader = "header:";
  const std::vector<std::string_view> items = split_list(list);
  if (items.empty()) return Error{"the value is empty"};
  method = url = body = false;
  headers.clear();
  for (const std::string_view item : items) {
    const std::string word = to_lower(item);
    if (word == "method") {
      method = true;
    } else if (word == "url") {
      url = true;
    } else if (word == "body") {
      body = true;
    } else if (word.starts_with(kHeader) && is_http_token(word.substr(kHeader.size()))) {
      headers.push_back(word.substr(kHeader.size()));
    } else {
      return Error{fmt::format("`{}` is not method, url, body or header:NAME", printable(item))};
    }
  }
  return std::nullopt;
}

std::optional<Error> MatchRules::ignore(const std::string& what) {
  constexpr std::string_view kQuery = "query:";
  constexpr std::string_view kForm = "form:";
  if (what == "port") {
    port = false;
  } else if (what.starts_with(kQuery) && what.size() > kQuery.size()) {
    ignored_query.push_back(what.substr(kQuery.size()));
  } else if (what.starts_with(kForm) && what.size() > kForm.size()) {
    ignored_fields.push_back(what.substr(kForm.size()));
  } else if (what.starts_with('/')) {
    ignored_pointers.push_back(what);
  } else {
    return Error{fmt::format(
        "`{}` is not port, query:NAME or a JSON pointer such as /params/time, nor form:NAME",
        printable(what))};
  }
  return std::nullopt;
}

void refuse_idle_flags(const RecordingOptions& options) {
  // Beside either, all are taken, so that one list of flags serves for both.
  if (!options.is_in_use() &&
      (!options.redaction.is_empty() || options.overwrites || options.is_stable ||
       options.has_replay_settings() || options.has_match_flags)) {
    throw ConfigError("the flags for recordings need --record or --replay");
  }
  if (!options.cassette_folder.empty()) {
    if (!options.has_files() && !options.overwrites && !options.fetches_misses) return;
    throw ConfigError(
        "--record, --record-overwrite, --replay and --replay-miss cannot stand beside --cassettes, "
        "where each cassette has a file and a mode of its own");
  }
  if (options.needs_confirmation && !options.overwrites) {
    throw ConfigError("--record-confirm needs --record-overwrite");
  }
  if (!options.record_path.empty() && !options.replay_paths.empty() && options.fetches_misses) {
    throw ConfigError(
        "--replay-miss cannot stand beside --record, which fetches and records each miss");
  }
  for (const std::string& path : options.replay_paths) {
    if (std::error_code error;
        options.overwrites && std::filesystem::equivalent(path, options.record_path, error)) {
      throw ConfigError(fmt::format(
          "--record-overwrite would lose the entries that --replay takes from {}", path));
    }
  }
}

}  // namespace exec_server::recording
