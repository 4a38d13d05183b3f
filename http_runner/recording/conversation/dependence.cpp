#include "http_runner/recording/conversation/dependence.h"

#include <set>

#include "http_runner/credentials/named_values.h"
#include "http_runner/recording/http_text.h"
#include "protocol/event_stream.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

using Marks = std::set<std::string_view>;

// Of each text. What a reply names was said shortly before it.
constexpr std::size_t kMostSearched = 64 * kKiB;

bool is_in_word(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

// Two things that happen in the same second share it.
bool is_time(std::string_view word) {
  const bool is_date = word.size() > 7 && word[4] == '-' && word[7] == '-';
  return is_date || (parse_unsigned(word) && word.starts_with('1') &&
                     (word.size() == 10 || word.size() == 13));
}

// Words that are likely to name one thing: those with a digit, and the values of ids.
void add_ids(std::string_view text, Marks& marks) {
  constexpr std::size_t kShortestId = 4, kShortestNumber = 6;
  text = text.substr(0, kMostSearched);
  for (auto start = text.begin();
       (start = std::find_if(start, text.end(), is_in_word)) != text.end();) {
    const std::string_view word(start, std::find_if_not(start, text.end(), is_in_word));
    const bool is_long = word.size() >= (parse_unsigned(word) ? kShortestNumber : kShortestId);
    if (is_long && std::ranges::any_of(word, is_digit) && !is_time(word)) marks.insert(word);
    start += std::ssize(word);
  }
  const auto is_id = [](std::string_view name) {
    return name == "id" || name.ends_with("_id") || name.ends_with("Id");
  };
  find_named_values(text, TextKind::other, is_id,
                    [&](const NamedValue& id) { marks.insert(part_of(text, id.span)); });
}

// What a client says, which a server may pass on to those who listen.
void add_sayings(std::string_view body, Marks& marks) {
  constexpr std::size_t kShortestSaying = 3;
  body = body.substr(0, kMostSearched);
  if (trim(body).size() >= kShortestSaying) marks.insert(trim(body));
  find_named_values(
      body, TextKind::other, [](std::string_view) { return true; },
      [&](const NamedValue& member) {
        const std::string_view value = part_of(body, member.span);
        if (value.size() >= kShortestSaying && !is_time(value)) marks.insert(value);
      });
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at < text.size(); at = text.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || !is_in_word(text[at - 1])) && (end == text.size() || !is_in_word(text[end])))
      return true;
  }
  return false;
}

// A line without its numbers, and without the strings of JSON but for those that give its kind.
std::string outline_of(std::string_view line) {
  const auto is_content = [](std::string_view name) {
    return !is_listed(std::array<std::string_view, 4>{"type", "event", "kind", "status"}, name);
  };
  std::string outline(line);
  find_named_values(line, TextKind::program, is_content, [&](const NamedValue& member) {
    const std::size_t size = member.span.end - member.span.start;
    outline.replace(member.span.start, size, size, '0');
  });
  std::erase_if(outline, is_digit);
  return outline;
}

// As a model's next token does.
bool goes_on_alike(std::string_view before, std::string_view now) {
  before = trim(before.substr(0, before.find_last_not_of("\r\n") + 1));
  const std::string last = outline_of(before.substr(before.rfind('\n') + 1));
  return std::ranges::any_of(split_list(replace_all(now, "\r", ""), '\n'),
                             [&](std::string_view line) { return outline_of(line) == last; });
}

bool shares_a_mark(const Entry& stream, std::string_view before, std::string_view now,
                   const Entry& other) {
  constexpr std::size_t kMostMarks = 200;
  const std::string own = stream.request.url.target() + ' ' +
                          std::string(stream.request_body.view().substr(0, kMostSearched));
  const auto any_new = [&](const Marks& marks, const auto& test) {
    return std::any_of(
        marks.begin(),
        std::next(marks.begin(), static_cast<std::ptrdiff_t>(std::min(marks.size(), kMostMarks))),
        [&](std::string_view mark) { return !mark.empty() && test(mark) && !has_word(own, mark); });
  };

  const std::string target = other.request.url.target();
  Marks named;
  add_ids(target, named);
  add_ids(other.request_body.view(), named);
  if (other.request.url.path.size() > 1) named.insert(other.request.url.path);
  // A stream that goes on as before has asked nothing, whoever else names its model or its id.
  if (!goes_on_alike(before, now) &&
      any_new(named, [&](std::string_view mark) { return has_word(before, mark); }))
    return true;

  add_sayings(other.request_body.view(), named);
  if (other.request.method != "GET") add_ids(other.body.view(), named);
  return any_new(
      named, [&](std::string_view mark) { return has_word(now, mark) && !has_word(before, mark); });
}

bool comes_promptly(const Entry& stream, const Moment& moment, const Entry& other) {
  constexpr auto kSlack = std::chrono::milliseconds(250);
  return stream.started + moment.time <= other.started + other.end_due.time + kSlack;
}

bool is_made_of_messages(const Headers& headers) {
  const std::string type = media_type(headers);
  return find_header(headers, "content-length") == nullptr &&
         (is_event_stream(headers) || is_json_lines(headers) || type.empty() ||
          type == "text/plain");
}

}  // namespace

Need judge_need(const Entry& stream, const Moment& moment, const Entry& other) {
  std::size_t offset = 0;
  auto piece = stream.pieces.begin();
  for (; piece != stream.pieces.end() && &piece->due != &moment; ++piece) {
    offset += piece->size;
  }
  const std::string_view before =
      stream.body.view().substr(0, offset).substr(offset - std::min(offset, kMostSearched));
  const std::string_view now = stream.body.view().substr(
      offset, piece != stream.pieces.end() ? std::min<std::size_t>(piece->size, kMostSearched) : 0);
  if (shares_a_mark(stream, before, now, other)) return Need::sure;
  // A stream ends on a request that is about it, such as one that cancels it.
  const bool is_a_turn = now.empty() ? other.request.url.path.starts_with(stream.request.url.path)
                                     : !before.empty() && !goes_on_alike(before, now);
  const bool is_likely = is_a_turn && other.request.method != "GET" &&
                         is_made_of_messages(stream.head.headers) &&
                         comes_promptly(stream, moment, other);
  return is_likely ? Need::likely : Need::none;
}

}  // namespace exec_server::recording
