#pragma once

#include <optional>

#include "protocol/jsonrpc.h"
#include "protocol/request.h"

// Writing the answers to http/request.
namespace exec_server {

// A reply whose body is encoded as it arrives, so that it is held only once.
class ReplyWriter {
 public:
  ReplyWriter(Dialect dialect, std::string_view id, const ResponseHead& head, const Url& url,
              std::size_t expected_body_size, bool keeps_spellings = false);

  void append_body(std::string_view bytes);
  Buffer finish();

  std::size_t size() const { return message_.size(); }

 private:
  Buffer message_;
  std::string carry_;  // up to two bytes that do not fill a base64 group yet
};

Buffer delta_message(Dialect dialect, std::string_view request_id, std::uint64_t seq,
                     std::string_view bytes);

// The origin has closed its half of an upgrade or a tunnel.
Buffer eof_message(Dialect dialect, std::string_view request_id, std::uint64_t seq);
Buffer upload_credit_message(Dialect dialect, std::string_view request_id, std::uint64_t bytes);
Buffer terminal_message(Dialect dialect, std::string_view request_id, std::uint64_t seq,
                        const std::optional<Failure>& failure);

// If `message` is the terminal frame of a stream that succeeded: the same frame, failing.
std::optional<Buffer> as_failed_terminal(std::string_view message, const Failure& failure);

}  // namespace exec_server
