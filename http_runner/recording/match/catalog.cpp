#include "http_runner/recording/match/catalog.h"

#include <fmt/core.h>

#include "http_runner/recording/match/difference.h"
#include "http_runner/recording/match/wildcards.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

std::size_t outline_of(const RequestTraits& traits, const Mask& mask) {
  return std::hash<std::string>()(traits.under(mask).key());
}

std::size_t with_headers(std::size_t variant, const HeaderPrint& headers) {
  return 31 * variant + headers.hash() + 1;
}

bool is_spent(const Answer* answer) { return answer->is_used && !answer->entry->repeats; }

}  // namespace

Catalog::Catalog(std::vector<Archive> archives, MatchRules rules, bool repeats_last)
    : archives_(std::move(archives)), rules_(std::move(rules)), repeats_last_(repeats_last) {
  std::size_t count = 0;
  for (const Archive& archive : archives_) {
    count += archive.entries.size();
  }
  answers_ = std::vector<Answer>(count);
  index_.reserve(count);
  JsonReader reader(kMatchedJson);
  std::vector<const Mask*> mask_of_answer;
  for (Archive& archive : archives_) {
    const std::size_t first = mask_of_answer.size();
    for (const Entry& entry : archive.entries) {
      Answer& answer = answers_[mask_of_answer.size()];
      answer.archive = &archive;
      mask_of_answer.push_back(&add(answer, entry, reader));
    }
    link_answers(std::span(answers_).subspan(first, archive.entries.size()), archive.entries);
  }
  index_masks(mask_of_answer, reader);
}

const Mask& Catalog::add(Answer& answer, const Entry& entry, JsonReader& reader) {
  const RequestTraits traits(rules_, entry.request, reader);
  answer.entry = &entry;
  answer.conversation = traits.conversation();
  hosts_.insert(entry.url_pattern.empty() ? entry.request.url.host : "");

  const Mask& mask = *masks_.insert(traits.mask_of(entry)).first;
  const Fingerprint print = traits.under(mask);
  const std::string frames_key = print.frames_key();
  const auto [place, is_new] = index_.try_emplace(print.key() + frames_key);
  Group& group = place->second;
  if (is_new) {
    group.first_variant = print.variant;
    group.is_for_a_range = mask.compares_range;
    group.is_stub = mask.takes_any_body || !mask.url_pattern.empty();
    group.looseness = {print.masked.size(), -std::ssize(frames_key)};
    if (!frames_key.empty()) {
      group.frames = print.masked;
      framed_[print.key()].push_back(&group);
    }
  }
  if (group.all.answers.size() == 1) add_variant(group, *group.all.last, group.first_variant);
  if (!is_new) add_variant(group, answer, print.variant);
  group.all.answers.push_back(group.all.last = &answer);
  return mask;
}

void Catalog::add_variant(Group& group, Answer& answer, std::size_t variant) {
  answer.headers = HeaderPrint(answer.entry->request.headers);
  if (answer.entry->hint != 0) {
    Queue& queue = group.by_hint[answer.entry->hint];
    return queue.answers.push_back(queue.last = &answer);
  }
  for (const std::size_t key : {variant, with_headers(variant, answer.headers)}) {
    Queue& queue = group.variants[key];
    queue.answers.push_back(queue.last = &answer);
  }
}

Catalog::Queue& Catalog::queue_for(Group& group, std::size_t variant, const Lookup& lookup) const {
  if (const auto hinted = group.by_hint.find(lookup.hint); hinted != group.by_hint.end())
    return hinted->second;
  for (const std::size_t key : {with_headers(variant, lookup.headers), variant}) {
    const auto found = group.variants.find(key);
    if (found != group.variants.end() && (repeats_last_ || found->second.next_unused() != nullptr))
      return found->second;
  }
  return group.all;
}

void Catalog::index_masks(const std::vector<const Mask*>& mask_of_answer, JsonReader& reader) {
  constexpr std::size_t kFewMasks = 4;
  const auto is_always_tried = [&](const Mask& mask) {
    return masks_.size() <= kFewMasks || !mask.url_pattern.empty() || mask.has_unknown_segments;
  };
  std::map<bool, Mask> unions;
  for (const Mask& mask : masks_) {
    if (is_always_tried(mask)) {
      always_tried_.push_back(&mask);
      continue;
    }
    Mask& all = unions[mask.takes_any_body];
    all.takes_any_body = mask.takes_any_body;
    all.unknown_values.insert(mask.unknown_values.begin(), mask.unknown_values.end());
    all.unknown_strings.add(mask.unknown_strings);
  }
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    const Mask& mask = *mask_of_answer[i];
    if (is_always_tried(mask)) continue;
    const RequestTraits traits(rules_, answers_[i].entry->request, reader);
    masks_by_outline_[outline_of(traits, unions[mask.takes_any_body])].insert(&mask);
  }
  for (auto& [takes_any_body, mask] : unions) {
    unions_.push_back(std::move(mask));
  }
}

bool Catalog::admits(const Mask& mask, const Url& url) const {
  return mask.url_pattern.empty() || !rules_.url || fits_pattern(mask.url_pattern, url, rules_);
}

std::vector<const Mask*> Catalog::masks_for(const Request& request,
                                            const RequestTraits& traits) const {
  std::vector<const Mask*> masks;
  std::ranges::copy_if(always_tried_, std::back_inserter(masks),
                       [&](const Mask* mask) { return admits(*mask, request.url); });
  for (const Mask& all : unions_) {
    const auto found = masks_by_outline_.find(outline_of(traits, all));
    if (found != masks_by_outline_.end())
      masks.insert(masks.end(), found->second.begin(), found->second.end());
  }
  return masks;
}

Catalog::Lookup Catalog::find(const Request& request, JsonReader& reader) const {
  const RequestTraits traits(rules_, request, reader);
  Lookup lookup{.conversation = traits.conversation()};
  for (const Mask* mask : masks_for(request, traits)) {
    const Fingerprint print = traits.under(*mask);
    const std::string key = print.key();
    const auto found = index_.find(key);
    if (found != index_.end()) lookup.groups.emplace_back(&found->second, print.variant);
    const auto framed = framed_.empty() ? framed_.end() : framed_.find(key);
    if (framed == framed_.end()) continue;
    for (Group* group : framed->second) {
      if (std::ranges::equal(group->frames, print.masked, fits_frame))
        lookup.groups.emplace_back(group, print.variant);
    }
  }
  const auto has_choice = [](const auto& found) { return !found.first->variants.empty(); };
  if (std::ranges::any_of(lookup.groups, has_choice)) lookup.headers = HeaderPrint(request.headers);
  const auto has_hints = [](const auto& found) { return !found.first->by_hint.empty(); };
  if (std::ranges::any_of(lookup.groups, has_hints)) lookup.hint = hint_of(request);
  return lookup;
}

Answer* Catalog::Queue::next_unused() {
  while (next < answers.size() && is_spent(answers[next])) {
    ++next;
  }
  return next < answers.size() ? answers[next] : nullptr;
}

Answer* Catalog::Queue::nearest_unused(const HeaderPrint& asked) {
  constexpr std::size_t kMostRanked = 64;
  std::pair<std::size_t, Answer*> best(SIZE_MAX, nullptr);
  std::size_t end = next;
  for (std::size_t ranked = 0; end < answers.size() && ranked < kMostRanked && best.first > 0;
       ++end) {
    Answer* answer = answers[end];
    if (is_spent(answer)) continue;
    ++ranked;
    best = std::min(best, {answer->headers.distance(asked, answer->entry->head.headers), answer});
  }
  // So that one answer which is never asked for does not make each search pass all the used ones.
  const auto searched = std::span(answers).subspan(next, end - next);
  std::stable_partition(searched.begin(), searched.end(), is_spent);
  next_unused();
  return best.second;
}

const Answer* Catalog::take_asked(const Lookup& lookup) {
  if (!lookup.conversation->is_reply()) return nullptr;
  for (const auto& [group, variant] : lookup.groups) {
    group->all.next_unused();
    for (Answer* answer : std::span(group->all.answers).subspan(group->all.next)) {
      const Answer* asker = answer->asker;
      if (answer->is_used || asker == nullptr || !asker->is_used ||
          asker->conversation->is_standing_stream())
        continue;
      answer->is_used = true;
      return answer;
    }
  }
  return nullptr;
}

const Answer* Catalog::take(const Lookup& lookup) {
  // An entry that has the request's own value goes before one in which that place is redacted.
  decltype(Group::looseness) tightest(SIZE_MAX, 0);
  for (const auto& [group, variant] : lookup.groups) {
    if (!group->is_stub && (repeats_last_ || group->all.next_unused() != nullptr))
      tightest = std::min(tightest, group->looseness);
  }
  const bool has_range = std::ranges::any_of(lookup.groups, [&](const auto& found) {
    return found.first->is_for_a_range &&
           (repeats_last_ || found.first->all.next_unused() != nullptr);
  });
  // Answers lie in their order, so their addresses compare as it does.
  Answer* earliest = nullptr;
  Answer* last = nullptr;
  for (const auto& [group, variant] : lookup.groups) {
    if (!group->is_stub && group->looseness > tightest) continue;
    Queue& queue = queue_for(*group, variant, lookup);
    Answer* next = queue.nearest_unused(lookup.headers);
    // The whole body is left for the request that asks for it.
    if (has_range && (next != nullptr ? next : queue.last)->entry->head.status == 200) continue;
    // Between groups only the order counts, since a stub has few headers and still goes first.
    if (next != nullptr && (earliest == nullptr || next < earliest)) earliest = next;
    if (last == nullptr || queue.last > last) last = queue.last;
  }
  if (earliest == nullptr) return repeats_last_ ? last : nullptr;
  earliest->is_used = true;
  return earliest;
}

Answers Catalog::all_of(const Lookup& lookup) {
  Answers answers;
  for (const auto& [group, variant] : lookup.groups) {
    answers.insert(answers.end(), group->all.answers.begin(), group->all.answers.end());
  }
  std::ranges::sort(answers);
  return answers;
}

bool Catalog::covers(const Url& url) const {
  return !rules_.url || hosts_.contains(url.host) || hosts_.contains("");
}

bool Catalog::has_equal_requests(const Archive& archive) const {
  return std::ranges::any_of(index_, [&](const auto& item) {
    return std::ranges::count(item.second.all.answers, &archive, &Answer::archive) > 1;
  });
}

std::string Catalog::explain_miss(const Request& request, JsonReader& reader,
                                  const TextSet& secrets) const {
  const Lookup used_up = find(request, reader);
  std::string text = "the recording has no entries";
  if (!used_up.groups.empty()) {
    text = fmt::format("its last answer, {}, has been used; --replay-repeat would give it again",
                       used_up.groups.front().first->all.last->describe());
  } else if (!answers_.empty()) {
    text = describe_nearest(request, RequestTraits(rules_, request, reader), secrets);
  }
  for (const Archive& archive : archives_) {
    if (archive.skipped.empty()) continue;
    return fmt::format("{} ({} of {} could not be read, such as {})", text,
                       archive.skipped.size() == 1 ? "one entry" : "some entries", archive.name,
                       printable(archive.skipped.front()));
  }
  return text;
}

// Looks outward from where the request would be among the sorted keys, for a bounded time.
std::string Catalog::describe_nearest(const Request& request, const RequestTraits& traits,
                                      const TextSet& secrets) const {
  constexpr std::ptrdiff_t kMostSteps = 256;
  constexpr std::size_t kMostBytes = 4 * kMiB;
  std::call_once(is_sorted_, [this] {
    sorted_.reserve(index_.size());
    for (const Index::value_type& item : index_) {
      sorted_.push_back(&item);
    }
    std::sort(sorted_.begin(), sorted_.end(),
              [](const auto* a, const auto* b) { return a->first < b->first; });
  });
  const std::string key = traits.under({.compares_session = true}).key();
  const auto is_before = [&](const auto* item) { return item->first < key; };
  const std::ptrdiff_t middle =
      std::partition_point(sorted_.begin(), sorted_.end(), is_before) - sorted_.begin();

  JsonReader reader(kMatchedJson);
  const Answer* nearest = nullptr;
  Difference least;
  std::size_t bytes = 0;
  for (std::ptrdiff_t step = 0; step < kMostSteps && (step < 2 || bytes < kMostBytes); ++step) {
    const std::ptrdiff_t at = step % 2 == 0 ? middle + step / 2 : middle - 1 - step / 2;
    if (at < 0 || at >= std::ssize(sorted_)) continue;
    const auto& [other_key, group] = *sorted_[static_cast<std::size_t>(at)];
    const Answer* answer = group.all.last;
    const RequestTraits recorded(rules_, answer->entry->request, reader);
    const Mask mask = recorded.mask_of(*answer->entry);
    Difference difference =
        compare(recorded.under(mask).traits, traits.under(mask).traits, secrets);
    if (!admits(mask, request.url))
      difference = {"the URL does not fit its pattern", difference.distance + 100};
    if (difference.text.empty()) difference.text = "the text around a redacted value differs";
    bytes += key.size() + other_key.size();
    // Of two that are as near, the one still to come is likelier to be meant.
    if (nearest == nullptr || std::tuple(difference.distance, answer->is_used.load(), answer) <
                                  std::tuple(least.distance, nearest->is_used.load(), nearest)) {
      nearest = answer;
      least = std::move(difference);
    }
  }
  return fmt::format("the nearest is {}, but {}", nearest->describe(), least.text);
}

}  // namespace exec_server::recording
