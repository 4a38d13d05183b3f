#include "http_runner/inspect/mcp/arguments.h"

#include <fmt/core.h>

#include "http_runner/inspect/readings.h"
#include "support/json/damage.h"
#include "support/units.h"

namespace exec_server::mcp {
namespace {

constexpr std::size_t kLongestJudgedArgument = 64 * kKiB;

struct Lookup {
  const JsonValue* value = nullptr;  // null if it is missing
  bool is_unclear = false;           // readers could find different things
};

std::optional<Error> step_into(std::string_view step, Lookup& lookup) {
  const JsonValue& parent = *std::exchange(lookup.value, nullptr);
  // Some servers parse a string where they expect an object.
  lookup.is_unclear |= !parent.is_container() && !parent.is(JsonType::null);
  lookup.is_unclear |= parent.is(JsonType::array) && !parse_unsigned(step);
  const std::string wanted = loose_key(step);
  std::uint64_t index = 0;
  for (const JsonValue& child : parent) {
    if (parent.is(JsonType::array)) {
      if (parse_unsigned(step) == index++) lookup.value = &child;
    } else if (child.key == "__proto__" || may_have_lost_surrogate(child.key)) {
      return Error{"a key among the tool's arguments could be taken for another"};
    } else if (loose_key(child.key) == wanted) {
      if (std::exchange(lookup.value, &child) != nullptr)
        return Error{fmt::format("two keys differ from `{}` only in case", printable(step))};
      lookup.is_unclear |= child.key != step;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Error> read_arguments(const JsonValue& params, const ArgumentNeeds& needs,
                                    McpCall& call) {
  for (const std::string_view pointer : needs.pointers) {
    Lookup lookup{&params};
    const std::string path = fmt::format("arguments{}", pointer);
    for (const std::string_view step : split_at(path, '/')) {
      if (lookup.value == nullptr) break;
      const std::string key = replace_all(replace_all(step, "~1", "/"), "~0", "~");
      if (auto doubt = step_into(key, lookup)) return doubt;
    }
    if (lookup.value == nullptr && !lookup.is_unclear) continue;
    Argument& argument = call.arguments.emplace_back(Argument{std::string(pointer)});
    const auto text = lookup.is_unclear ? std::nullopt : lookup.value->as_text();
    if (text && text->size() <= kLongestJudgedArgument && !may_have_lost_surrogate(*text))
      argument.text = *text;
  }
  for (const JsonValue& member : params) {
    if (needs.shows_all && loose_key(member.key) == "arguments")
      call.shown = excerpt(member.source);
  }
  return std::nullopt;
}

}  // namespace exec_server::mcp
