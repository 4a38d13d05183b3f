#include "http_runner/recording/conversation/answer.h"

#include <fmt/core.h>

#include <unordered_map>

#include "http_runner/recording/conversation/mcp/mcp_conversation.h"
#include "support/text.h"

namespace exec_server::recording {

std::string Answer::describe() const {
  return fmt::format("entry {} of {} ({} {})", entry->number, archive->name, entry->request.method,
                     printable(entry->url_pattern.empty()
                                   ? entry->request.url.without_query()
                                   : entry->url_pattern.substr(0, entry->url_pattern.find('?')),
                               kKiB));
}

std::string_view Answer::session() const {
  return conversation->session_in(entry->request.headers);
}

std::string_view Answer::opened_session() const {
  return conversation->opens_session() ? conversation->session_in(entry->head.headers) : "";
}

Answers Answer::awaited_at(const Moment& moment, const Answer*& next) const {
  Answers awaited = conversation->find_awaited(*this, moment, next);
  const auto order_of = [](const Answer& answer) { return answer.entry->order; };
  for (const std::uint64_t order : moment.needs) {
    const auto found = std::ranges::lower_bound(of_same_file, order, {}, order_of);
    if (found == of_same_file.end() || order_of(*found) != order) continue;
    // Version 2 also has there what merely ran beside a stream.
    if (archive->version != 2 || conversation->need_of(*this, moment, *found) != Need::none)
      awaited.push_back(&*found);
  }
  return awaited;
}

void link_answers(std::span<Answer> answers, std::span<Entry> entries) {
  std::unordered_map<std::string, Answer*> last_of_origin;
  for (Answer& answer : answers) {
    answer.of_same_file = answers;
    if (Answer* last = std::exchange(last_of_origin[answer.entry->request.url.origin()], &answer)) {
      last->next_of_origin = &answer;
    }
  }
  read_mcp_responses(answers, entries);
}

Answers take_begun(const Moment& moment, const Answer*& next) {
  Answers begun;
  for (; next != nullptr && next->entry->order <= moment.after; next = next->next_of_origin) {
    begun.push_back(next);
  }
  return begun;
}

}  // namespace exec_server::recording
