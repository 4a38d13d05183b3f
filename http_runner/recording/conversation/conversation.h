#pragma once

#include <functional>
#include <map>
#include <memory>

#include "http_runner/recording/conversation/dependence.h"
#include "http_runner/recording/entry.h"
#include "support/json/places.h"

namespace exec_server::recording {

struct Answer;
using Answers = std::vector<const Answer*>;

// Bytes to send in place of a part of a recorded body.
struct Substitution {
  std::size_t start = 0;
  std::size_t end = 0;
  std::string text;
};

// Gives the substitutions, in order, for the messages that begin in this part of a body.
using Rewriter = std::function<std::vector<Substitution>(std::size_t start, std::size_t end)>;

// What a protocol on top of HTTP makes of one exchange. This class answers for plain HTTP.
class Conversation {
 public:
  // `json` is the request's body, if that is JSON. Neither is kept.
  static std::shared_ptr<Conversation> of(const Request& request, const JsonValue* json);
  virtual ~Conversation() = default;

  virtual std::string_view name() const { return "HTTP"; }
  // The header that ties a request to a session. Empty if the protocol has none.
  virtual std::string_view session_header() const { return {}; }
  std::string_view session_in(const Headers& headers) const;  // empty if they name none
  virtual bool opens_session() const { return false; }
  // Whether the request replies to a question that the server asked in another response.
  virtual bool is_reply() const { return false; }

  // What in a request is noise: appends the values of its body that are new in every run.
  virtual void find_noise(const JsonValue& /*body*/, bool /*keeps_ids*/, JsonValues&) const {}
  // Whether the ids that the client chose come back where they cannot be rewritten.
  virtual bool keeps_ids(const Entry& /*entry*/) const { return false; }

  // What a piece waits for, of the requests that had begun by its `moment`. They start at `next`,
  // which is moved past them.
  virtual Answers find_awaited(const Answer& answer, const Moment& moment,
                               const Answer*& next) const;
  // What, besides the order in which they came, says that a piece needs `other`.
  virtual Need need_of(const Answer& answer, const Moment& moment, const Answer& other) const;
  // Whether the response is a stream for what the server has to say outside any request.
  virtual bool is_standing_stream() const { return false; }

  // How the pieces are rewritten for this caller.
  virtual Rewriter rewriter_for(const Conversation& /*caller*/) const {
    return [](std::size_t /*start*/, std::size_t /*end*/) { return std::vector<Substitution>(); };
  }

  // How it is made stable: takes out of the entry what differs between runs.
  virtual void make_stable(Entry& /*entry*/, JsonReader& /*reader*/) const {}
  // Whether the piece at `index` would wait for `other` in every run, and did not by chance.
  virtual bool always_awaits(const Entry& entry, std::size_t index, const Entry& other) const;
};

}  // namespace exec_server::recording
