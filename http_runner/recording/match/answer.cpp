#include "http_runner/recording/match/answer.h"

#include <fmt/core.h>

#include <map>
#include <unordered_map>

#include "http_runner/recording/http_text.h"
#include "protocol/event_stream.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Two of a kind, such as two chat completions or two downloads, merely ran side by side.
bool are_peers(const Entry& a, const Entry& b) {
  if (a.request.method != b.request.method) return false;
  if (a.request.method == "GET" && find_header(a.head.headers, "content-length") != nullptr)
    return true;
  return a.request.url.path == b.request.url.path && a.head.status == b.head.status &&
         !content_type(a.head.headers).empty() &&
         content_type(a.head.headers) == content_type(b.head.headers);
}

}  // namespace

std::string Answer::describe() const {
  return fmt::format("entry {} of {} ({} {})", entry->number, archive->name, entry->request.method,
                     printable(entry->url_pattern.empty()
                                   ? entry->request.url.without_query()
                                   : entry->url_pattern.substr(0, entry->url_pattern.find('?')),
                               kKiB));
}

std::string_view Answer::session() const {
  return header_value(entry->request.headers, kSessionHeader);
}

bool Answer::is_standing_stream() const {
  if (sent.is_rpc) return sent.method == "subscriptions/listen";
  return entry->request.method == "GET" && is_event_stream(entry->head.headers) &&
         (!session().empty() ||
          find_header(entry->request.headers, "mcp-protocol-version") != nullptr);
}

void link_answers(std::span<Answer> answers) {
  std::unordered_map<std::string, Answer*> last_of_origin;
  // By session and id. A server with no sessions uses an id many times.
  std::multimap<std::pair<std::string_view, std::string_view>,
                std::pair<const Answer*, std::size_t>>
      questions;
  for (Answer& answer : answers) {
    answer.of_same_file = answers;
    if (Answer* last = std::exchange(last_of_origin[answer.entry->request.url.origin()], &answer)) {
      last->next_of_origin = &answer;
    }
    for (const Echo& echo : answer.echoes) {
      if (echo.kind == Echo::Kind::question)
        questions.insert({{answer.session(), echo.value}, {&answer, echo.event_start}});
    }
  }
  for (Answer& answer : answers) {
    const std::pair<std::string_view, std::string_view> key(answer.session(), answer.sent.answered);
    const auto question = questions.lower_bound(key);
    if (question == questions.end() || question->first != key) continue;
    std::tie(answer.asker, answer.question_offset) = question->second;
    questions.erase(question);
  }
}

std::vector<const Answer*> Dependencies::of(const Moment& moment) {
  const bool is_standing = answer_.is_standing_stream();
  // The first event of a subscription acknowledges it.
  const bool is_immediate = std::exchange(is_first_, false) && is_standing && answer_.sent.is_rpc;
  std::vector<const Answer*> awaited;
  for (; !is_immediate && next_ != nullptr && next_->entry->order <= moment.after;
       next_ = next_->next_of_origin) {
    if (!can_depend_on(*next_)) continue;
    // Nothing says what set off an event of a standing stream. The latest request is the likeliest.
    if (is_standing) awaited.clear();
    awaited.push_back(next_);
  }
  const auto order_of = [](const Answer& answer) { return answer.entry->order; };
  for (const std::uint64_t order : moment.needs) {
    const auto found = std::ranges::lower_bound(answer_.of_same_file, order, {}, order_of);
    if (found != answer_.of_same_file.end() && order_of(*found) == order)
      awaited.push_back(&*found);
  }
  return awaited;
}

bool Dependencies::can_depend_on(const Answer& other) const {
  const bool is_standing = answer_.is_standing_stream();
  if (!answer_.sent.is_rpc && !is_standing) {
    return answer_.session().empty() && !are_peers(*answer_.entry, *other.entry);
  }
  if (other.session() != answer_.session()) return false;
  if (other.entry->request.method == "DELETE") return is_standing;
  if (is_standing) return other.sent.is_rpc && other.sent.method != "ping";
  if (!other.sent.answered.empty()) {
    return !answer_.sent.calls.empty() &&
           (other.asker == nullptr || other.asker == &answer_ || other.asker->is_standing_stream());
  }
  return std::ranges::find(answer_.sent.calls, other.sent.cancelled, &SentCall::id) !=
         answer_.sent.calls.end();
}

}  // namespace exec_server::recording
