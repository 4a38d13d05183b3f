#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/buffer.h"

struct ssl_st;

namespace exec_server {

// One TLS session, from bytes to bytes. No I/O. Asio's TLS stream moves one record of 16 KiB for
// each system call and turn of the loop, where this lets a wire move many.
class TlsLayer {
 public:
  enum class State { open, closed_by_peer, failed };

  explicit TlsLayer(ssl_st* ssl);  // takes it over, in accept or connect state
  TlsLayer(const TlsLayer&) = delete;
  TlsLayer& operator=(const TlsLayer&) = delete;
  ~TlsLayer();

  // Takes all of `received`, which may be empty, and advances the handshake if there is one.
  void decrypt(std::string_view received, Buffer& plain);
  // These two are for an established session.
  void encrypt(std::string_view plain);
  void close();

  Buffer take_output() { return std::move(output_); }
  bool has_output() const { return !output_.empty(); }
  bool is_established() const { return is_established_; }
  State state() const { return state_; }
  const std::string& failure() const { return failure_; }

 private:
  struct Bio;

  void judge(int result);

  ssl_st* ssl_;
  std::string_view received_;
  Buffer output_;
  State state_ = State::open;
  bool is_established_ = false;
  std::string failure_;
};

}  // namespace exec_server
