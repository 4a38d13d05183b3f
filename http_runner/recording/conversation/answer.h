#pragma once

#include <atomic>
#include <span>

#include "http_runner/recording/conversation/conversation.h"
#include "http_runner/recording/har/archive.h"
#include "http_runner/recording/match/headers.h"

namespace exec_server::recording {

// An entry, what was worked out about it on loading, and its state in this run.
struct Answer {
  // Such as "entry 3 of api.har (GET https://example.com/a)".
  std::string describe_unused() const {
    return (has_messages_left ? "messages of " : "") + describe();
  }
  std::string describe() const;
  // The session of its request, and the one that its response opens. Empty if there is none.
  std::string_view session() const;
  std::string_view opened_session() const;
  // What a part of the response waits for. To be asked for each piece in turn and then for the end,
  // with one `next` that starts as `next_of_origin`.
  Answers awaited_at(const Moment& moment, const Answer*& next) const;

  const Archive* archive = nullptr;
  const Entry* entry = nullptr;
  std::span<const Answer> of_same_file;    // as they began
  const Answer* next_of_origin = nullptr;  // the next of those to the same origin
  std::shared_ptr<Conversation> conversation;
  // If its request answers a question of the server: the stream that asked, and where.
  const Answer* asker = nullptr;
  std::size_t question_offset = 0;
  HeaderPrint headers;  // of its request, if another answer has an equal one
  std::atomic<bool> is_used = false;
  mutable bool has_messages_left = false;  // that its WebSocket's client did not send
};

// Links the answers to the entries of one file, which have all else already.
void link_answers(std::span<Answer> answers, std::span<Entry> entries);

// The requests from `next` on that had begun by `moment`. Moves `next` past them.
Answers take_begun(const Moment& moment, const Answer*& next);

}  // namespace exec_server::recording
