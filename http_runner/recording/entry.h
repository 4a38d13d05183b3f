#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http_runner/credentials/stand_in.h"
#include "protocol/failure.h"
#include "protocol/request.h"
#include "protocol/websocket_frames.h"
#include "support/buffer.h"
#include "support/clock.h"
#include "support/units.h"

namespace exec_server::recording {

// Of the fields that we add to HAR. docs/recording-format.md defines them.
constexpr std::uint64_t kFormatVersion = 3;

constexpr std::size_t kMaxRecordedBody = 64 * kMiB;

// In a path, in place of kRedacted: for a value with a slash in it.
constexpr std::string_view kRedactedSegments = "__REDACTED____REDACTED__";

// When a part of a response is due.
struct Moment {
  Duration time{};   // since the request began; for `--replay-timing recorded`
  Duration delay{};  // a pause that holds whatever the timing
  // The requests to the same origin, up to this `order`, had begun by then.
  std::uint64_t after = 0;
  std::vector<std::uint64_t> needs;  // the `order` of each request that it is known to wait for
};

struct Piece {
  std::size_t size = 0;
  Moment due;
};

struct RecordedMessage : WebSocketMessage {
  bool is_sent = false;  // by the client
  Duration time{};       // since the request began
};

// One hop.
struct Entry {
  bool is_websocket() const { return request.kind == RequestKind::upgrade && head.status == 101; }

  void set_request_body(std::string_view bytes) {
    Buffer copy;
    copy.reserve(bytes.size());
    copy.append(bytes);
    request_body = std::move(copy);
    request.body = request_body.view();
  }

  std::size_t number = 0;   // its place in the file, from 1
  std::uint64_t order = 0;  // its place among the requests as they began
  std::chrono::system_clock::time_point started;

  Request request;  // its body views `request_body`
  Buffer request_body;
  bool has_any_request_body = false;  // the body is unknown, so every body matches
  std::string url_pattern;            // if there is one, it stands in for the request's URL
  std::uint64_t hint = 0;             // hint_of() the real request, or 0
  bool repeats = false;               // it is never used up

  ResponseHead head;  // status 0: none came
  Moment head_due;
  Buffer body;
  std::vector<Piece> pieces;              // their sizes add up to the body's
  bool is_raw = false;                    // the body is still in its content-encoding
  std::string not_recorded;               // why the body is missing, if it is
  std::vector<RecordedMessage> messages;  // in place of a WebSocket's body

  Moment end_due;
  std::optional<Failure> failure;
  bool was_sent = true;
  bool is_open = false;  // it had not ended when its client left
};

// For a failure that does not say.
inline bool may_have_been_sent(ErrorKind kind) {
  return kind != ErrorKind::dns && kind != ErrorKind::connect && kind != ErrorKind::tls &&
         kind != ErrorKind::proxy && kind != ErrorKind::denied && kind != ErrorKind::overloaded;
}

}  // namespace exec_server::recording
