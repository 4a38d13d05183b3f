#include "http_runner/recording/record/spelt_text.h"

#include <algorithm>
#include <array>
#include <map>

#include "http_runner/recording/record/escapes.h"
#include "support/json/reader.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Where the APIs of models put what is new. Other events are whole, and must not run together.
constexpr auto kDeltaNames = std::to_array<std::string_view>({"delta", "choices", "candidates"});
constexpr std::string_view kDoneName = "done";  // in each of Ollama's events, which are all deltas

bool may_hold_delta(std::string_view text) {
  const auto holds = [&](std::string_view name) { return text.find(name) < text.size(); };
  return std::ranges::any_of(kDeltaNames, holds) || holds(kDoneName);
}

// What tells apart the texts whose events take turns, such as those of two tool calls.
std::string identity_of(const JsonValue& value) {
  std::string identity;
  for (const JsonValue& member : value) {
    if (member.key.ends_with("index") || member.key == "item_id")
      identity.append(" ").append(member.text);
  }
  return identity;
}

// The first offset from `size` on that does not cut one of JSON's escapes.
std::size_t end_of_escape(std::string_view text, std::size_t size) {
  std::size_t at = 0;
  while (at < std::min(size, text.size())) {
    at += text[at] != '\\' ? 1U : text.substr(at).starts_with("\\u") ? 6U : 2U;
  }
  return std::min(at, text.size());
}

}  // namespace

class SpeltText::Reader {
 public:
  void read(std::string_view source, std::size_t number) {
    source_ = source;
    number_ = number;
    if (is_binary(source) || !may_hold_delta(source) || read_events(trim(source))) return;
    for (std::string_view line : split_list(source, '\n')) {
      if (line.starts_with("data:")) line = trim(line.substr(5));
      if (may_hold_delta(line)) read_events(line);
    }
  }

  std::vector<SpeltText> finish() {
    std::erase_if(texts_, [](const SpeltText& one) { return one.parts_.size() < 2; });
    return std::move(texts_);
  }

 private:
  // One event, or a list of them. False if `text` is neither.
  bool read_events(std::string_view text) {
    if (!text.starts_with('{') && !text.starts_with('[')) return false;
    const auto root = json_.parse_copy(text);
    if (!root) return false;
    copy_start_ = (*root)->source.data();
    copy_offset_ = static_cast<std::size_t>(text.data() - source_.data());
    const auto read_event = [&](const JsonValue& event) {
      walk(event, mix_seed(0, identity_of(event)), event[kDoneName].is(JsonType::boolean));
    };
    if ((*root)->is(JsonType::object)) {
      read_event(**root);
    } else {
      for (const JsonValue& event : **root) {
        read_event(event);
      }
    }
    return true;
  }

  // `place` is a hash of the way to `value`, so that long names cost no memory.
  void walk(const JsonValue& value, std::uint64_t place, bool is_in_delta) {
    if (value.is(JsonType::string) && is_in_delta && !value.text.empty()) add(value, place);
    std::uint64_t position = 0;
    for (const JsonValue& inner : value) {
      const std::string identity = identity_of(inner);
      const std::uint64_t step =
          value.is(JsonType::array) && identity.empty() ? ++position : mix_seed(0, inner.key);
      walk(inner, mix_seed(mix_seed(place, step), identity),
           is_in_delta || is_listed(kDeltaNames, inner.key));
    }
  }

  void add(const JsonValue& string, std::uint64_t place) {
    const auto [known, is_new] = numbers_.try_emplace(place, texts_.size());
    SpeltText& spelt = is_new ? texts_.emplace_back() : texts_[known->second];
    const std::string_view written = string.source.substr(1, string.source.size() - 2);
    const std::size_t start = spelt.text_.size();
    spelt.text_ += written;
    spelt.parts_.push_back({{start, spelt.text_.size()},
                            number_,
                            copy_offset_ + static_cast<std::size_t>(written.data() - copy_start_)});
  }

  JsonReader json_{{.allows_repeated_keys = true, .allows_huge_numbers = true}};
  std::vector<SpeltText> texts_;
  std::map<std::uint64_t, std::size_t> numbers_;  // of the text at each place

  // Of the source at hand, and of the reader's copy of a part of it.
  std::string_view source_;
  std::size_t number_ = 0;
  const char* copy_start_ = nullptr;
  std::size_t copy_offset_ = 0;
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
    const std::size_t start = std::max(part->span.start, edit.span.start);
    const std::size_t end = std::min(part->span.end, edit.span.end);
    const std::size_t share = end == edit.span.end ? rest.size() : end_of_escape(rest, end - start);
    const std::size_t at = part->start_in_source + (start - part->span.start);
    edits_of_sources[part->source].push_back(
        {{at, at + (end - start)}, std::string(rest.substr(0, share))});
    rest.remove_prefix(share);
  }
}

}  // namespace exec_server::recording
