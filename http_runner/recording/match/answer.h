#pragma once

#include <atomic>
#include <span>

#include "http_runner/recording/har/archive.h"
#include "http_runner/recording/match/rpc_messages.h"

namespace exec_server::recording {

// An entry, what was worked out about it on loading, and its state in this run.
struct Answer {
  // Such as "entry 3 of api.har (GET https://example.com/a)".
  std::string describe() const;
  std::string_view session() const;  // the MCP session of its request; empty if there is none
  // Whether it is an MCP stream that carries what the server has to say outside any call.
  bool is_standing_stream() const;

  const Archive* archive = nullptr;
  const Entry* entry = nullptr;
  std::span<const Answer> of_same_file;    // as they began
  const Answer* next_of_origin = nullptr;  // the next of those to the same origin
  SentMessages sent;
  std::vector<Echo> echoes;
  // If its request answers a question of the server: the stream that asked, and where.
  const Answer* asker = nullptr;
  std::size_t question_offset = 0;
  std::atomic<bool> is_used = false;
};

// Links the answers of one file, which have all else already.
void link_answers(std::span<Answer> answers);

// A recording notes which requests had begun by each part of a response. This picks those that
// the part can have depended on.
class Dependencies {
 public:
  explicit Dependencies(const Answer& answer) : answer_(answer), next_(answer.next_of_origin) {}

  // To be asked once for each piece in turn, and then for the end.
  std::vector<const Answer*> of(const Moment& moment);

 private:
  bool can_depend_on(const Answer& other) const;

  const Answer& answer_;
  const Answer* next_;  // the first that no moment has covered
  bool is_first_ = true;
};

}  // namespace exec_server::recording
