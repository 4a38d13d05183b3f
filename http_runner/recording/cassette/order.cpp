#include "http_runner/recording/cassette/order.h"

#include <fmt/ranges.h>

#include <array>
#include <functional>

#include "support/json/field.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr auto kModeNames =
    std::to_array<std::string_view>({"auto", "record", "replay", "extend", "live"});
constexpr auto kMembers = std::to_array<std::string_view>(
    {"name", "mode", "match", "ignore", "mask", "redact", "redactPattern", "keep", "repeat",
     "timing", "stable", "environment"});

CassetteMode read_mode(std::string_view name) {
  const auto* found = std::ranges::find(kModeNames, name);
  if (found != kModeNames.end()) return static_cast<CassetteMode>(found - kModeNames.begin());
  throw ConfigError(
      fmt::format("the mode `{}` is not one of {}", printable(name), fmt::join(kModeNames, ", ")));
}

void check_cassette_name(const JsonField& name) {
  // Of a file name's 255 bytes, ".har.partial" takes the rest.
  constexpr std::size_t kLongestStep = 243;
  constexpr std::size_t kLongestName = 2048;
  const std::string_view text = name.required().text();
  if (text.size() > kLongestName) name.fail(fmt::format("is longer than {} bytes", kLongestName));
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }))
    name.fail("holds a control character");
  for (const std::string_view step : split_at(text, '/')) {
    if (step.empty() || step == "." || step == ".." || equals_ignoring_case(step, ".git"))
      name.fail("must be a relative path with no step that is empty, `.`, `..` or `.git`");
    if (step.size() > kLongestStep)
      name.fail(fmt::format("has a step of more than {} bytes", kLongestStep));
  }
}

// The field is a string or a list of them.
void read_texts(const JsonField& json,
                const std::function<std::optional<Error>(const std::string&)>& take) {
  const auto read = [&](const JsonField& item) {
    if (const auto problem = take(std::string(item.text())))
      item.fail("is of no use: " + problem->message);
  };
  json.is_text() ? read(json) : json.for_each(read);
}

void read_names(const JsonField& json, std::vector<std::string>& names) {
  read_texts(json, [&](const std::string& name) {
    names.push_back(name);
    return std::optional<Error>();
  });
}

}  // namespace

std::string_view to_string(CassetteMode mode) {
  return kModeNames.at(static_cast<std::size_t>(mode));
}

CassetteOrder::CassetteOrder(const JsonValue& json, RecordingOptions defaults,
                             std::string_view default_mode)
    : options(std::move(defaults)) {
  const JsonField root(json);
  for (const JsonValue& member : root.as(JsonType::object)) {
    if (is_listed(kMembers, member.key)) continue;
    throw ConfigError(
        fmt::format("`{}` is not one of {}", printable(member.key), fmt::join(kMembers, ", ")));
  }
  mode = read_mode(root["mode"] ? root["mode"].text() : default_mode);
  if (mode != CassetteMode::live || root["name"]) check_cassette_name(root["name"]);
  name = root["name"].text();

  MatchRules& match = options.match;
  RedactionRules& redaction = options.redaction;
  std::vector<std::string> compared;
  read_names(root["match"], compared);
  if (root["match"]) {
    if (const auto problem = match.compare_only(fmt::to_string(fmt::join(compared, ","))))
      root["match"].fail("is of no use: " + problem->message);
  }
  read_texts(root["ignore"], [&](const std::string& what) { return match.ignore(what); });
  read_texts(root["mask"], [&](const std::string& text) { return add_pattern(match.masks, text); });
  read_names(root["redact"], redaction.names);
  read_names(root["keep"], redaction.kept_names);
  read_texts(root["redactPattern"],
             [&](const std::string& text) { return add_pattern(redaction.patterns, text); });
  const JsonField environment = root["environment"];
  for (const JsonValue& variable : environment.as(JsonType::object)) {
    redaction.variables.emplace(variable.key, environment[variable.key].text());
  }
  if (const JsonField repeat = root["repeat"]) options.repeats_last = repeat.flag();
  if (const JsonField timing = root["timing"]) {
    if (timing.text() != "instant" && timing.text() != "recorded")
      timing.fail("must be instant or recorded");
    options.timing = timing.text() == "instant" ? Timing::instant : Timing::recorded;
  }
  options.is_stable = !root["stable"] || root["stable"].flag();
}

}  // namespace exec_server::recording
