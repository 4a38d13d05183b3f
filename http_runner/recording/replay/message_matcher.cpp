#include "http_runner/recording/replay/message_matcher.h"

#include "http_runner/recording/match/messages.h"
#include "http_runner/recording/replay/miss_text.h"
#include "http_runner/recording/topics.h"

namespace exec_server::recording {
namespace {

bool expects_data(const ScriptPlace& place) {
  const RecordedMessage* message = place.message();
  return message != nullptr && message->opcode != Opcode::close;
}

}  // namespace

// Each socket asks one question at a time and pays for it, so the queue needs no limit of its own.
MessageMatcher::MessageMatcher(Player& player, const MatchRules& rules, bool repeats_last)
    : log_(player.log),
      rules_(rules),
      repeats_last_(repeats_last),
      post_(player.loop.poster()),
      worker_(SIZE_MAX, [this](auto& jobs) {
        for (; !jobs.empty(); jobs.pop_front()) {
          Job& job = jobs.front();
          Verdict verdict;
          if (const auto exception = contain([&] { verdict = judge(job.question); }))
            verdict.miss = verdict.difference = exception->message;
          if (!verdict.place) {
            ++miss_count_;
            log_.error_about(kMissTopic, std::string(kMissPrefix) + verdict.miss);
          }
          post_([tell = std::move(job.on_verdict), verdict] { tell(verdict); });
        }
      }) {}

void MessageMatcher::match(Question question, std::function<void(const Verdict&)> on_verdict) {
  worker_.add({std::move(question), std::move(on_verdict)});
}

bool MessageMatcher::is_free(const Answer& answer) const {
  return repeats_last_ || answer.entry->repeats || !claimed_.contains(&answer);
}

bool MessageMatcher::claim(const Answer& answer) {
  const bool was_free = is_free(answer);
  claimed_.insert(&answer);
  return was_free;
}

std::vector<ScriptPlace> MessageMatcher::first_places(ScriptPlace own,
                                                      const Answers& equals) const {
  constexpr std::size_t kMostPlaces = 256;
  std::vector<ScriptPlace> places;
  if (is_free(*own.answer)) places.push_back(own);
  for (const Answer* other : equals) {
    if (other == own.answer || !is_free(*other) || places.size() == kMostPlaces) continue;
    const std::vector<RecordedMessage>& messages = other->entry->messages;
    const auto first = std::ranges::find(messages, true, &RecordedMessage::is_sent);
    const ScriptPlace place{other, static_cast<std::size_t>(first - messages.begin())};
    if (expects_data(place)) places.push_back(place);
  }
  if (places.empty()) places.push_back({own.answer, own.answer->entry->messages.size()});
  return places;
}

MessageMatcher::Verdict MessageMatcher::judge(const Question& question) {
  std::pair<std::size_t, const ScriptPlace*> nearest(SIZE_MAX, nullptr);
  for (const ScriptPlace& place : question.places) {
    if (!expects_data(place)) continue;
    const auto difference = compare_messages(rules_, *place.message(), question.message, TextSet());
    if (!difference) return {place};
    nearest = std::min(nearest, {difference->distance, &place});
  }
  const TextSet secrets = secrets_around(question.request, question.policy.get());
  Verdict verdict{.difference = "it has no further message from the client"};
  std::string cause =
      question.places.front().answer->describe() + " has no further message from the client";
  if (const ScriptPlace* place = nearest.second) {
    verdict.difference = compare_messages(rules_, *place->message(), question.message, secrets)
                             .value_or(Difference())
                             .text;
    cause = fmt::format("the WebSocket's next message is number {} of {}, but {}", place->index + 1,
                        place->answer->describe(), verdict.difference);
  }
  verdict.miss = describe_miss(question.request, cause, secrets);
  return verdict;
}

std::size_t MessageMatcher::finish() {
  worker_.finish();
  return miss_count_;
}

}  // namespace exec_server::recording
