#include "http_runner/recording/record/stable.h"

#include <numeric>

#include "http_runner/recording/coding.h"
#include "http_runner/recording/http_text.h"
#include "http_runner/recording/match/catalog.h"
#include "http_runner/recording/match/headers.h"
#include "protocol/event_stream.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// A cookie that is being deleted keeps its date, which is a fixed one.
void remove_cookie_date(std::string& value) {
  const std::string_view date = type_parameter(value, "expires");
  if (date.empty() || date.find("1970") != std::string_view::npos) return;
  const auto end = static_cast<std::size_t>(date.data() - value.data()) + date.size();
  if (const std::size_t start = value.rfind(';', end - 1); start != std::string::npos)
    value.erase(start, end - start);
}

void settle_request_body(Entry& entry) {
  Headers& headers = entry.request.headers;
  // The header of gzip holds a time.
  if (const std::optional<Buffer> decoded = decode_whole(headers, entry.request_body.view()))
    entry.set_request_body(decoded->view());

  const std::string_view body = entry.request_body.view();
  constexpr std::string_view kBoundary = "exec-server-stable-boundary";
  const std::string boundary(multipart_boundary(content_type(headers)));
  if (!boundary.empty() && body.find(kBoundary) == std::string_view::npos) {
    std::string& type = std::ranges::find(headers, "content-type", &Header::name)->value;
    type.replace(type.rfind(boundary), boundary.size(), kBoundary);
    entry.set_request_body(replace_all(body, "--" + boundary, "--" + std::string(kBoundary)));
  }
}

// A stream gets a piece for each event or line of JSON, and any other body gets one.
void cut_at_events(Entry& entry) {
  const bool has_events = is_event_stream(entry.head.headers);
  const bool has_lines = is_json_lines(entry.head.headers);
  if (has_events || has_lines) undo_coding(entry);
  const bool is_stream =
      (has_events || has_lines) &&
      !(entry.is_raw && find_header(entry.head.headers, "content-encoding") != nullptr);
  const std::string_view body = entry.body.view();
  const std::vector<Piece> old = std::exchange(entry.pieces, {});
  auto next = old.begin();
  for (std::size_t at = 0, old_at = 0, size = 0; at < body.size(); at += size) {
    const std::string_view rest = body.substr(at);
    size = !is_stream ? 0 : has_events ? find_event_end(rest) : rest.find('\n') + 1;
    if (size == 0) size = rest.size();
    std::vector<std::uint64_t>& needs = entry.pieces.emplace_back(Piece{size}).due.needs;
    for (; next != old.end() && old_at < at + size; old_at += next++->size) {
      needs.insert(needs.end(), next->due.needs.begin(), next->due.needs.end());
    }
    std::ranges::sort(needs);
  }
}

// Where each entry goes, and what takes the place of each session's id.
struct Arrangement {
  std::vector<std::size_t> sequence;  // of the entries' indexes
  std::vector<std::uint64_t> orders;  // by index
  std::map<std::string, std::string, std::less<>> session_names;
};

Arrangement arrange(const std::vector<Answer>& answers, const MatchRules& rules,
                    std::uint64_t last_order) {
  JsonReader reader(kMatchedJson);
  std::vector<std::string> keys;
  for (const Answer& answer : answers) {
    const RequestTraits traits(rules, answer.entry->request, reader);
    Mask mask = traits.mask_of(*answer.entry);
    mask.compares_session = false;
    const Fingerprint print = traits.under(mask);
    keys.push_back(print.key() + print.frames_key());
  }
  Arrangement plan{.sequence = std::vector<std::size_t>(answers.size()),
                   .orders = std::vector<std::uint64_t>(answers.size())};
  std::iota(plan.sequence.begin(), plan.sequence.end(), 0);
  std::ranges::stable_sort(plan.sequence, {},
                           [&](std::size_t i) -> const std::string& { return keys[i]; });

  // Each session follows the entry that opened it, and is named after that entry's place.
  const auto opened_by = [&](std::size_t i) { return answers[i].opened_session(); };
  std::map<std::string_view, std::size_t> ranks;
  for (const std::size_t i : plan.sequence) {
    if (!opened_by(i).empty() && opened_by(i) != kRedacted)
      ranks.try_emplace(opened_by(i), ranks.size() + 1);
  }
  std::ranges::stable_sort(plan.sequence, {}, [&](std::size_t i) {
    const auto rank = ranks.find(opened_by(i).empty() ? answers[i].session() : opened_by(i));
    return rank == ranks.end() ? 0 : 2 * rank->second + (opened_by(i).empty() ? 1 : 0);
  });
  for (const std::size_t i : plan.sequence) {
    plan.orders[i] = ++last_order;
    if (ranks.contains(opened_by(i)))
      plan.session_names.emplace(opened_by(i), fmt::format("session-{}", last_order));
  }
  return plan;
}

// Leaves of each moment only the new orders of what it always waits for.
void settle_moments(const Answer& answer, Entry& entry, const Arrangement& plan) {
  const Answer* next = answer.next_of_origin;
  for (std::size_t i = 0; i <= entry.pieces.size(); ++i) {
    Moment& moment = i < entry.pieces.size() ? entry.pieces[i].due : entry.end_due;
    const Answers awaited = answer.awaited_at(moment, next);
    moment = {.time = moment.time};  // later entries are judged by it
    for (const Answer* other : awaited) {
      if (answer.conversation->always_awaits(entry, i, *other->entry))
        moment.needs.push_back(
            plan.orders[static_cast<std::size_t>(other - answer.of_same_file.data())]);
    }
  }
  std::ranges::sort(entry.end_due.needs);
}

}  // namespace

std::vector<Entry> make_stable(Archive archive, const MatchRules& rules, std::uint64_t last_order) {
  std::vector<Archive> archives;
  archives.push_back(std::move(archive));
  Catalog catalog(std::move(archives), rules, false);
  const Arrangement plan = arrange(catalog.answers(), rules, last_order);
  archives = catalog.release_archives();  // the answers point into it
  std::vector<Entry>& recorded = archives.front().entries;
  for (std::size_t i = 0; i < recorded.size(); ++i) {
    settle_moments(catalog.answers()[i], recorded[i], plan);
  }

  std::vector<Entry> entries;
  JsonReader reader(kMatchedJson);
  for (const std::size_t index : plan.sequence) {
    Entry& entry = entries.emplace_back(std::move(recorded[index]));
    // In a new file an entry's place is its order, and one more entry then changes no other.
    entry.order = last_order == 0 ? 0 : plan.orders[index];
    cut_at_events(entry);
    settle_request_body(entry);
    const Conversation& conversation = *catalog.answers()[index].conversation;
    conversation.make_stable(entry, reader);
    for (Headers* headers : {&entry.request.headers, &entry.head.headers}) {
      std::erase_if(*headers, [&](const Header& header) {
        // One names versions, and the other would make a change to the body a line longer.
        const bool is_noise = headers == &entry.request.headers &&
                              (header.name == "user-agent" || header.name == "content-length");
        return (is_noise || differs_between_runs(header)) && !is_listed(rules.headers, header.name);
      });
      for (Header& header : *headers) {
        if (header.name == "set-cookie") remove_cookie_date(header.value);
        const auto name = plan.session_names.find(header.value);
        if (header.name == conversation.session_header() && name != plan.session_names.end())
          header.value = name->second;
      }
      // Some programs send their headers in the order of a hash table.
      std::ranges::stable_sort(*headers, {}, &Header::name);
    }
  }
  return entries;
}

}  // namespace exec_server::recording
