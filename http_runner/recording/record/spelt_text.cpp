#include "http_runner/recording/record/spelt_text.h"

#include <algorithm>
#include <array>
#include <map>

#include "http_runner/recording/record/escapes.h"
#include "http_runner/recording/record/json_events.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Where the APIs of models put what is new. Other events are whole, and must not run together.
constexpr auto kDeltaNames =
    std::to_array<std::string_view>({"delta", "choices", "candidates", "serverContent"});
// A tool's arguments come whole if they are an object.
constexpr auto kArgumentNames = std::to_array<std::string_view>({"args", "arguments"});
constexpr std::string_view kLogprobs = "logprobs";
constexpr std::string_view kDone = "done";
constexpr std::string_view kAnthropicEnd = "message_stop";
constexpr std::size_t kMaxValuesInEvent = 2'000'000;  // 10,000 tokens with 20 rivals each

bool may_matter(std::string_view text) {
  const auto holds = [&](std::string_view name) {
    return text.find(std::string(name) + '"') < text.size();
  };
  return std::ranges::any_of(kDeltaNames, holds) || holds(kLogprobs) || holds(kDone) ||
         holds(kAnthropicEnd);
}

bool is_from_ollama(const JsonValue& event) {
  return event[kDone].is(JsonType::boolean) && event["model"].is(JsonType::string);
}

// What tells apart the texts whose events take turns, such as those of two tool calls.
std::string identity_of(const JsonValue& value) {
  std::string identity;
  for (const JsonValue& member : value) {
    if (member.key.ends_with("index") || member.key == "item_id" ||
        (member.key == "thought" && member.is_true()))
      identity.append(" ").append(member.text);
  }
  return identity;
}

}  // namespace

class SpeltText::Reader {
 public:
  void read(std::string_view source, std::size_t number) {
    if (is_binary(source) || !may_matter(source)) return;
    for_each_json_event(source, [&](std::string_view text, std::size_t start) {
      if (!may_matter(text)) return;
      const auto event = json_.parse_copy(text);
      if (!event) return;
      at_hand_ = {number, start, *event};
      walk(**event, mix_seed(0, identity_of(**event)), is_from_ollama(**event));
      if (at_hand_.ends_turn) numbers_.clear();
    });
  }

  std::vector<SpeltText> finish() {
    std::erase_if(texts_, [](const SpeltText& one) { return one.parts_.size() < 2; });
    return std::move(texts_);
  }

 private:
  // `place` is a hash of the way to `value`, so that long names cost no memory.
  void walk(const JsonValue& value, std::uint64_t place, bool is_in_delta) {
    if (value.is(JsonType::object) && is_listed(kArgumentNames, value.key)) return;
    if (value.key.starts_with(kLogprobs)) return add_tokens(value, value.key, value, place);
    if (value.is(JsonType::string) && is_in_delta) add(value, place);
    if ((value.key == "type" && value.is_text(kAnthropicEnd)) || value.key == "turnComplete")
      at_hand_.ends_turn = true;

    const bool counts_items = value.is(JsonType::array) && value.key != "parts";
    std::uint64_t position = 0;
    for (const JsonValue& inner : value) {
      const std::string identity = identity_of(inner);
      const std::uint64_t step =
          counts_items && identity.empty() ? ++position : mix_seed(0, inner.key);
      walk(inner, mix_seed(mix_seed(place, step), identity),
           is_in_delta || is_listed(kDeltaNames, inner.key));
    }
  }

  // Those that the model chose. The item of a list has the list's `name`.
  void add_tokens(const JsonValue& value, std::string_view name, const JsonValue& logprobs,
                  std::uint64_t place) {
    if (name.starts_with("top")) return;
    if (value.is(JsonType::string) && name.starts_with("token")) add(value, place, &logprobs);
    for (const JsonValue& inner : value) {
      add_tokens(inner, inner.key.empty() ? name : inner.key, logprobs, place);
    }
  }

  void add(const JsonValue& string, std::uint64_t place, const JsonValue* logprobs = nullptr) {
    if (string.text.empty()) return;
    const auto [known, is_new] = numbers_.try_emplace(place, texts_.size());
    SpeltText& spelt = is_new ? texts_.emplace_back() : texts_[known->second];
    const std::string_view written = string.source.substr(1, string.source.size() - 2);
    const std::size_t start = spelt.text_.size();
    spelt.text_ += written;
    Part part{{start, spelt.text_.size()}, at_hand_.source, span_in_source(written)};
    // They tell each token in several ways, as bytes and among its rivals.
    if (logprobs != nullptr) {
      part.in_source = span_in_source(logprobs->source);
      part.emptied = logprobs->is(JsonType::array) ? "[]" : "null";
    }
    spelt.parts_.push_back(part);
  }

  TextSpan span_in_source(std::string_view part_of_event) const {
    const std::size_t start =
        at_hand_.start +
        static_cast<std::size_t>(part_of_event.data() - at_hand_.value->source.data());
    return {start, start + part_of_event.size()};
  }

  struct Event {
    std::size_t source = 0;
    std::size_t start = 0;
    const JsonValue* value = nullptr;
    bool ends_turn = false;
  };

  JsonReader json_{
      {.max_values = kMaxValuesInEvent, .allows_repeated_keys = true, .allows_huge_numbers = true}};
  std::vector<SpeltText> texts_;
  std::map<std::uint64_t, std::size_t> numbers_;  // of the text that goes on at each place
  Event at_hand_;
};

std::vector<SpeltText> SpeltText::all_in(std::span<const std::string_view> sources) {
  Reader reader;
  for (std::size_t number = 0; number < sources.size(); ++number) {
    reader.read(sources[number], number);
  }
  return reader.finish();
}

void SpeltText::spread(const Edit& edit, std::span<std::vector<Edit>> edits_of_sources) const {
  std::string_view rest = edit.text;
  auto part = std::ranges::upper_bound(parts_, edit.span.start, {},
                                       [](const Part& one) { return one.span.end; });
  for (; part != parts_.end() && part->span.start < edit.span.end; ++part) {
    std::vector<Edit>& edits = edits_of_sources[part->source];
    if (!part->emptied.empty()) {
      if (edits.empty() || edits.back().span.start != part->in_source.start)
        edits.push_back({part->in_source, std::string(part->emptied)});
      continue;
    }
    const std::size_t start = std::max(part->span.start, edit.span.start);
    const std::size_t end = std::min(part->span.end, edit.span.end);
    const std::size_t share =
        end == edit.span.end ? rest.size() : fit_size_to_json(rest, end - start);
    const std::size_t at = part->in_source.start + (start - part->span.start);
    edits.push_back({{at, at + (end - start)}, std::string(rest.substr(0, share))});
    rest.remove_prefix(share);
  }
}

}  // namespace exec_server::recording
