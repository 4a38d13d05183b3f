#include "http_runner/recording/conversation/conversation.h"

#include "http_runner/recording/conversation/mcp/mcp_conversation.h"
#include "http_runner/recording/http_text.h"
#include "protocol/event_stream.h"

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

std::shared_ptr<Conversation> Conversation::of(const Request& request, const JsonValue* json) {
  if (auto mcp = read_mcp_request(request, json)) return mcp;
  return std::make_shared<Conversation>();
}

std::string_view Conversation::session_in(const Headers& headers) const {
  return session_header().empty() ? "" : header_value(headers, session_header());
}

Answers Conversation::find_awaited(const Answer& answer, const Moment& moment,
                                   const Answer*& next) const {
  Answers begun = take_begun(moment, next);
  std::erase_if(begun, [&](const Answer* other) {
    return are_peers(*answer.entry, *other->entry) || need_of(answer, moment, *other) == Need::none;
  });
  return begun;
}

Need Conversation::need_of(const Answer& answer, const Moment& moment, const Answer& other) const {
  // Whoever writes a stub means the order that they give.
  return answer.archive->is_by_hand ? Need::sure : judge_need(*answer.entry, moment, *other.entry);
}

// The request may reply to an earlier event. Any other overlap may be gone in the next run.
bool Conversation::always_awaits(const Entry& entry, std::size_t index, const Entry& other) const {
  return is_event_stream(entry.head.headers) && index > 0 && other.request.method != "GET";
}

}  // namespace exec_server::recording
