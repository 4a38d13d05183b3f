#include "http_runner/recording/conversation/mcp/mcp_conversation.h"

#include <fmt/core.h>

#include <map>

#include "http_runner/recording/coding.h"
#include "http_runner/recording/conversation/mcp/rpc_messages.h"
#include "protocol/event_stream.h"

namespace exec_server::recording {
namespace {

bool has_mcp_header(const Headers& headers) {
  return find_header(headers, kSessionHeader) != nullptr ||
         find_header(headers, "mcp-protocol-version") != nullptr;
}

// It takes any body, so only its response shows what it is.
bool is_rpc_stub(const Entry& entry) {
  return entry.has_any_request_body &&
         entry.body.view().find("\"jsonrpc\"") != std::string_view::npos;
}

// The ids and progress tokens that a caller chose, by those that were recorded.
class Renaming {
 public:
  void add(const std::vector<SentCall>& recorded, const std::vector<SentCall>& live) {
    // A stub that takes any body answers any one call, under the key for all ids.
    if (recorded.empty() && live.size() == 1) ids_[""] = live.front().id;
    for (std::size_t i = 0; i < std::min(recorded.size(), live.size()); ++i) {
      ids_[recorded[i].id] = live[i].id;
      tokens_[recorded[i].progress_token] = live[i].progress_token;
    }
  }

  void apply(const Echo& echo, std::vector<Substitution>& changes) const {
    if (echo.kind == Echo::Kind::question) return;
    const auto& names = echo.kind == Echo::Kind::progress ? tokens_ : ids_;
    auto found = names.find(echo.value);
    if (found == names.end() && echo.kind == Echo::Kind::reply) found = names.find("");
    if (found == names.end() || found->second == echo.value) return;
    if (!found->second.empty()) return changes.push_back({echo.start, echo.end, found->second});
    // The recorded token may by now be that of another call.
    if (echo.event_end != 0) changes.push_back({echo.event_start, echo.event_end, ""});
  }

 private:
  std::map<std::string, std::string> ids_;
  std::map<std::string, std::string> tokens_;  // to an empty one if the caller wants no progress
};

struct McpConversation final : Conversation {
  // For a conversation of any kind.
  static const SentMessages& sent_in(const Conversation& conversation) {
    static const SentMessages kNone;
    const auto* mcp = dynamic_cast<const McpConversation*>(&conversation);
    return mcp != nullptr ? mcp->sent : kNone;
  }

  std::string_view name() const override { return "MCP"; }
  std::string_view session_header() const override { return kSessionHeader; }
  bool opens_session() const override { return sent.method == "initialize"; }
  bool is_reply() const override { return !sent.answered.empty(); }
  bool is_standing_stream() const override { return is_standing; }

  void find_noise(const JsonValue& body, bool keeps_ids, JsonValues& found) const override {
    find_rpc_noise(body, keeps_ids, found);
  }

  // The reply to such a call comes in another response, which keeps its recorded id.
  bool keeps_ids(const Entry& entry) const override {
    return entry.head.status == 202 && !sent.calls.empty();
  }

  Answers find_awaited(const Answer& answer, const Moment& moment,
                       const Answer*& next) const override {
    if (is_plain(answer)) return Conversation::find_awaited(answer, moment, next);
    // The first event of a subscription acknowledges it.
    const std::vector<Piece>& pieces = answer.entry->pieces;
    if (is_standing && sent.is_rpc && (pieces.empty() || &moment == &pieces.front().due)) return {};
    Answers awaited = take_begun(moment, next);
    std::erase_if(awaited, [&](const Answer* other) { return !can_depend_on(answer, *other); });
    // Nothing says what set off an event of a standing stream. The latest request is the likeliest.
    return is_standing && !awaited.empty() ? Answers{awaited.back()} : awaited;
  }

  Need need_of(const Answer& answer, const Moment& moment, const Answer& other) const override {
    return is_plain(answer) ? Conversation::need_of(answer, moment, other) : Need::sure;
  }

  bool is_plain(const Answer& answer) const {
    return !sent.is_rpc && !is_standing && answer.session().empty();
  }

  bool can_depend_on(const Answer& answer, const Answer& other) const {
    const SentMessages& theirs = sent_in(*other.conversation);
    if (other.session() != answer.session()) return false;
    // A call that was cancelled gets no reply, and its stream may stay until the session ends.
    const bool has_reply = std::ranges::count(echoes, Echo::Kind::reply, &Echo::kind) > 0;
    if (other.entry->request.method == "DELETE")
      return is_standing ||
             (!sent.calls.empty() && !has_reply && is_event_stream(answer.entry->head.headers));
    if (is_standing) return theirs.is_rpc && theirs.method != "ping";
    if (!theirs.answered.empty()) {
      return !sent.calls.empty() && (other.asker == nullptr || other.asker == &answer ||
                                     other.asker->conversation->is_standing_stream());
    }
    return std::ranges::find(sent.calls, theirs.cancelled, &SentCall::id) != sent.calls.end();
  }

  Rewriter rewriter_for(const Conversation& caller) const override {
    const std::vector<SentCall>& calls = sent_in(caller).calls;
    const auto renaming = of_session && calls.empty() ? of_session : std::make_shared<Renaming>();
    renaming->add(sent.calls, calls);
    if (of_session && !sent.calls.empty()) of_session->add(sent.calls, calls);
    return [this, renaming](std::size_t start, std::size_t end) {
      std::vector<Substitution> changes;
      for (auto echo = std::ranges::lower_bound(echoes, start, {}, &Echo::event_start);
           echo != echoes.end() && echo->event_start < end; ++echo) {
        renaming->apply(*echo, changes);
      }
      return changes;
    };
  }

  // Of a message's _meta, which is not matched, replay needs only the progress token.
  void make_stable(Entry& entry, JsonReader& reader) const override {
    const std::string_view body = entry.request_body.view();
    if (!sent.is_rpc || body.find("\"_meta\"") == std::string_view::npos) return;
    Buffer text(body);
    const auto root = reader.parse(text);
    const JsonValue* meta = root ? (**root)["params"].find("_meta") : nullptr;
    if (meta == nullptr) return;
    const JsonValue* token = meta->find("progressToken");
    entry.set_request_body(std::string(body).replace(
        static_cast<std::size_t>(meta->source.data() - text.data()), meta->source.size(),
        token != nullptr ? fmt::format(R"({{"progressToken":{}}})", token->source) : "{}"));
  }

  bool always_awaits(const Entry& entry, std::size_t index, const Entry& other) const override {
    return sent.is_rpc || is_standing || Conversation::always_awaits(entry, index, other);
  }

  void read_response(Entry& entry, JsonReader& reader) {
    is_standing = sent.is_rpc
                      ? sent.method == "subscriptions/listen"
                      : entry.request.method == "GET" && is_event_stream(entry.head.headers) &&
                            has_mcp_header(entry.request.headers);
    const bool has_echoes = is_standing || !sent.calls.empty();
    // Ids cannot be changed under a coding.
    if (has_echoes) undo_coding(entry);
    if (has_echoes || is_rpc_stub(entry)) echoes = find_echoes(entry, reader);
  }

  SentMessages sent;
  // The rest is known only of a recorded exchange.
  bool is_standing = false;
  std::vector<Echo> echoes;
  // A standing stream carries the progress and the replies of its session's calls.
  std::shared_ptr<Renaming> of_session;
};

}  // namespace

std::shared_ptr<Conversation> read_mcp_request(const Request& request, const JsonValue* json) {
  SentMessages sent = json != nullptr ? SentMessages::read(*json) : SentMessages();
  if (!sent.is_rpc && !has_mcp_header(request.headers)) return nullptr;
  auto mcp = std::make_shared<McpConversation>();
  mcp->sent = std::move(sent);
  return mcp;
}

void read_mcp_responses(std::span<Answer> answers, std::span<Entry> entries) {
  JsonReader reader({.max_values = UINT32_MAX, .allows_repeated_keys = true, .unread_level = 5});
  std::map<std::string_view, std::shared_ptr<Renaming>> renamings;  // by session
  // By session and id. A server with no sessions uses an id many times.
  std::multimap<std::pair<std::string_view, std::string_view>,
                std::pair<const Answer*, std::size_t>>
      questions;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    Answer& answer = answers[i];
    auto mcp = std::dynamic_pointer_cast<McpConversation>(answer.conversation);
    if (!mcp && is_rpc_stub(entries[i]))
      answer.conversation = mcp = std::make_shared<McpConversation>();
    if (!mcp) continue;
    mcp->read_response(entries[i], reader);
    if (!answer.session().empty())
      mcp->of_session =
          renamings.try_emplace(answer.session(), std::make_shared<Renaming>()).first->second;
    for (const Echo& echo : mcp->echoes) {
      if (echo.kind == Echo::Kind::question)
        questions.insert({{answer.session(), echo.value}, {&answer, echo.event_start}});
    }
  }
  for (Answer& answer : answers) {
    const std::pair<std::string_view, std::string_view> key(
        answer.session(), McpConversation::sent_in(*answer.conversation).answered);
    const auto question = questions.lower_bound(key);
    if (question == questions.end() || question->first != key) continue;
    std::tie(answer.asker, answer.question_offset) = question->second;
    questions.erase(question);
  }
}

}  // namespace exec_server::recording
