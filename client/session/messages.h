#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "exec_server/client.h"
#include "protocol/request.h"
#include "support/json/reader.h"
#include "support/units.h"

// The client's side of the protocol, as values. No I/O.
namespace exec_server::client {

// Serves both as a call's JSON-RPC id and, written as a string, as its `requestId`.
using CallId = std::uint64_t;
constexpr CallId kInitializeId = 0;
// The most that an upload's delta takes besides its base64.
constexpr std::size_t kDeltaOverhead = 160;

// The last two carry raw bytes both ways once they are answered.
enum class Delivery { buffered, streamed, upgraded, tunnelled };

// A body that follows its request in deltas.
struct StreamedBody {
  std::optional<std::uint64_t> length;
};

// What the server said of itself in its answer to `initialize`.
struct ServerInfo {
  bool supports(std::string_view extension) const;
  // The largest body that could fit in a message.
  std::size_t max_body_size() const { return max_message_size / 4 * 3; }

  std::vector<std::string> extensions;
  std::size_t max_message_size = 64 * kMiB;  // the reference's, which does not say
  std::size_t upload_window = 0;
};

struct Reply {
  ResponseHead head;
  std::string url;
  Buffer body;
};

struct Delta {
  std::uint64_t seq = 0;
  Buffer bytes;
  bool is_eof = false;  // the origin sends no more, but may still read
  bool is_last = false;
  std::optional<Error> error;
};

Buffer write_initialize();
Buffer write_initialized();
// Uses only the extensions that the server has. The error is for a message that it would refuse
// by closing the connection.
Result<Buffer, Error> write_request(CallId id, const Request& request, Delivery delivery,
                                    const ServerInfo& server,
                                    std::optional<StreamedBody> body = {});
Buffer write_upload_delta(CallId id, std::uint64_t seq, std::string_view bytes, bool is_last);
Buffer write_question(CallId id, std::string_view method, std::string_view params);
Buffer write_cancel(CallId id, Delivery delivery);
Buffer write_credit(CallId id, std::size_t bytes);

Error upload_too_large(const ServerInfo& server);

// Zero, as a flag's value, means no limit.
std::optional<std::chrono::milliseconds> as_timeout(Duration flag);
// The error's text, and which flag of ours sets the limit that it ran into.
std::string in_terms_of_flags(const Error& error);

ServerInfo read_server_info(const JsonValue& result);
Error read_error(const JsonValue& error);
Result<Reply> read_reply(const JsonValue& result);
Result<Delta> read_delta(const JsonValue& params);

}  // namespace exec_server::client
