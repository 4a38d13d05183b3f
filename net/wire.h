#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/event_loop.h"
#include "support/buffer.h"
#include "support/file.h"

struct ssl_st;

namespace exec_server {

class TlsLayer;

// A connected TCP or Unix socket, with or without TLS. A write is always accepted, and all that
// was written in one turn leaves in one system call. Back-pressure is the writer's business, by
// way of unsent(): a write that could block here would also hold up pongs, and with them reading.
class Wire {
 public:
  // Called from the loop only, never from inside a method of the wire. Each may destroy it.
  class Observer {
   public:
    virtual void on_read(std::size_t count) = 0;
    virtual void on_sent() = 0;      // unsent() has fallen
    virtual void on_read_ended() {}  // see allow_half_close()
    // The last call: the peer has gone, something failed, or finish() is done.
    virtual void on_closed(const std::string& reason) = 0;

   protected:
    ~Observer() = default;
  };

  Wire(EventLoop& loop, UniqueFd socket);
  ~Wire();  // closes at once

  void set_observer(Observer& observer);

  // Takes over `ssl`, which is in accept or connect state. Later writes wait for the handshake,
  // earlier ones leave in the clear, and what is left of input() is taken for TLS.
  void start_tls(ssl_st* ssl);

  // Null without TLS.
  const TlsLayer* tls() const;

  // Asks for more input(). Does nothing while a read is pending.
  void read();
  // Reads straight into `target` instead, unless that is not possible now.
  bool try_read_into(std::span<char> target);
  // Tells a TCP peer at once what has come, where the kernel would wait 40 ms for a reply to do so.
  void acknowledge();
  std::string_view input() const;
  void consume(std::size_t count);

  void write(std::string_view bytes);
  // `bytes` lies in `owner`, which saves copying it if it is large.
  void write(std::string_view bytes, std::shared_ptr<const Buffer> owner);
  void write(Buffer bytes);
  // Leaves more of what is unsent to the kernel, for a connection on which nothing must overtake.
  void prefer_throughput();
  std::size_t unsent() const;
  std::uint64_t total_sent() const;

  // While this is set, a read() that meets the end of the input leads to on_read_ended(), and
  // writing can go on.
  void allow_half_close(bool is_allowed);
  // Sends what is left and then the end of the stream. Reading can go on.
  void end_writes();

  // Sends what is left, then discards input until the peer closes, because closing on unread
  // input would reset the connection and lose our last words. Gives up on a peer that makes no
  // progress for kFinishTimeout.
  void finish();
  // Closes with a reset, so that the peer cannot take what it got for the whole.
  void abort();

  static constexpr auto kFinishTimeout = std::chrono::seconds(10);
  // Below this, copying bytes costs less than keeping track of their owner.
  static constexpr std::size_t kCopyLimit = 16 * 1024;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace exec_server
