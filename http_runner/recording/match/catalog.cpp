#include "http_runner/recording/match/catalog.h"

#include <fmt/core.h>

#include "http_runner/recording/match/difference.h"
#include "support/text.h"

namespace exec_server::recording {

std::string Answer::describe() const {
  return fmt::format("entry {} of {} ({} {})", entry->number, archive->name, entry->request.method,
                     printable(entry->request.url.without_query(), kKiB));
}

Catalog::Catalog(std::vector<Archive> archives, const MatchRules& rules, bool repeats_last)
    : archives_(std::move(archives)), matcher_(rules), repeats_last_(repeats_last) {
  std::size_t count = 0;
  for (const Archive& archive : archives_) {
    count += archive.entries.size();
  }
  answers_.reserve(count);  // so that they never move
  index_.reserve(count);
  for (const Archive& archive : archives_) {
    add(archive);
  }
  std::sort(sorted_.begin(), sorted_.end(),
            [](const auto* a, const auto* b) { return a->first < b->first; });
}

void Catalog::add(const Archive& archive) {
  std::unordered_map<std::string, Answer*> last_of_origin;
  Mask mask;
  for (const Entry& entry : archive.entries) {
    Answer& answer = answers_.emplace_back(Answer{&archive, &entry});
    if (Answer* last = std::exchange(last_of_origin[entry.request.url.origin()], &answer)) {
      last->next_of_origin = &answer;
    }
    const auto [place, is_new] =
        index_.try_emplace(Matcher::key(matcher_.traits_of_entry(entry, mask)));
    place->second.answers.push_back(&answer);
    if (is_new) sorted_.push_back(&*place);
    masks_.insert(mask);
  }
}

std::vector<Catalog::Queue*> Catalog::find_queues(const Request& request) {
  std::vector<Queue*> queues;
  for (const Mask& mask : masks_) {
    const auto found = index_.find(Matcher::key(matcher_.traits(request, mask)));
    if (found != index_.end() && std::count(queues.begin(), queues.end(), &found->second) == 0) {
      queues.push_back(&found->second);
    }
  }
  return queues;
}

const Answer* Catalog::take(const Request& request) {
  // Answers lie in their order, so their addresses compare as it does.
  Queue* earliest = nullptr;
  Answer* last = nullptr;
  for (Queue* queue : find_queues(request)) {
    if (last == nullptr || queue->answers.back() > last) last = queue->answers.back();
    if (queue->next == queue->answers.size()) continue;
    if (earliest == nullptr || queue->answers[queue->next] < earliest->answers[earliest->next]) {
      earliest = queue;
    }
  }
  if (earliest == nullptr) return repeats_last_ ? last : nullptr;
  Answer* answer = earliest->answers[earliest->next++];
  answer->is_used = true;
  return answer;
}

std::string Catalog::explain_miss(const Request& request) {
  if (answers_.empty()) return "the recording has no entries";
  const std::vector<Queue*> used_up = find_queues(request);
  if (used_up.empty()) return describe_nearest(request);
  return fmt::format("its last answer, {}, has been used; --replay-repeat would give it again",
                     used_up.front()->answers.back()->describe());
}

// Looks outward from where the request would be among the sorted keys, for a bounded time.
std::string Catalog::describe_nearest(const Request& request) {
  constexpr std::ptrdiff_t kMostSteps = 256;
  constexpr std::size_t kMostBytes = 4 * kMiB;
  const std::string key = Matcher::key(matcher_.traits(request, {}));
  const auto is_before = [&](const auto* item) { return item->first < key; };
  const std::ptrdiff_t middle =
      std::partition_point(sorted_.begin(), sorted_.end(), is_before) - sorted_.begin();

  const Answer* nearest = nullptr;
  Difference least;
  std::size_t bytes = 0;
  for (std::ptrdiff_t step = 0; step < kMostSteps && (step < 2 || bytes < kMostBytes); ++step) {
    const std::ptrdiff_t at = step % 2 == 0 ? middle + step / 2 : middle - 1 - step / 2;
    if (at < 0 || at >= std::ssize(sorted_)) continue;
    const auto& [other_key, queue] = *sorted_[static_cast<std::size_t>(at)];
    const Answer* answer = queue.answers[std::min(queue.next, queue.answers.size() - 1)];
    Mask mask;
    const std::vector<Trait> recorded = matcher_.traits_of_entry(*answer->entry, mask);
    Difference difference = compare(recorded, matcher_.traits(request, mask));
    bytes += key.size() + other_key.size();
    // Of two that are as near, the one still to come is likelier to be meant.
    if (nearest == nullptr || std::tie(difference.distance, answer->is_used, answer) <
                                  std::tie(least.distance, nearest->is_used, nearest)) {
      nearest = answer;
      least = std::move(difference);
    }
  }
  return fmt::format("the nearest is {}, but {}", nearest->describe(), least.text);
}

}  // namespace exec_server::recording
