#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "tests/common/certificates.h"
#include "tests/common/wait.h"

struct ssl_st;

namespace exec_server::test {

// A socket, with or without TLS, or one end of a pipe. For one thread at a time. Calls block, and
// throw TimedOut after `limit` without progress, or Closed if the peer leaves too early.
class ByteStream {
 public:
  ByteStream() = default;
  explicit ByteStream(UniqueFd fd);

  void start_tls_client(const std::string& host, const std::string& ca_file);
  void start_tls_server(const Certificate& certificate);

  void write(std::string_view bytes);
  // Stops when the peer has taken nothing for `limit`. Returns how much it took.
  std::size_t write_until_stalled(std::string_view bytes, Duration limit);

  // Empty only at the end of the stream, whether that was orderly or a reset.
  std::string read_some(std::size_t most = 1 << 20, Duration limit = patience);
  std::string read_exactly(std::size_t size);
  // Consumes the delimiter, and returns what came before it.
  std::string read_until(std::string_view delimiter, Duration limit = patience);
  std::string read_line(Duration limit = patience) { return read_until("\n", limit); }
  std::string read_to_end(Duration limit = patience);

  // Whether there are bytes to read, or the end of the stream.
  bool readable_within(Duration limit);
  // Discards what arrives until then.
  bool closes_within(Duration limit = patience);

  void shutdown_write();
  void close();
  // Closes with a TCP reset.
  void reset();

  // Lets another thread end our waits: they throw Closed once `event` is readable.
  void interrupt_with(std::shared_ptr<UniqueFd> event) { interrupt_ = std::move(event); }

  int fd() const { return fd_.get(); }

 private:
  struct FreeSsl {
    void operator()(ssl_st* ssl) const;
  };

  friend std::size_t wait_for_any(const std::vector<ByteStream*>& streams, Duration limit);

  bool ready_by(short events, TimePoint deadline) const;
  bool fill_within(Duration limit);
  void fill(Duration limit);
  void finish_handshake();

  UniqueFd fd_;
  std::unique_ptr<ssl_st, FreeSsl> tls_;
  std::shared_ptr<UniqueFd> interrupt_;
  std::string unread_;
  bool ended_ = false;
};

// Returns the index of a stream that is readable. Throws TimedOut.
std::size_t wait_for_any(const std::vector<ByteStream*>& streams, Duration limit = patience);

}  // namespace exec_server::test
