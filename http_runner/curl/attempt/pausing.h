#pragma once

#include <cstddef>
#include <optional>

#include "support/units.h"

namespace exec_server {

// Decides which halves of an attempt libcurl is to hold. It is told what happened, and does no I/O.
class Pausing {
 public:
  struct Halves {
    bool operator==(const Halves&) const = default;

    bool receiving = false;
    bool sending = false;
  };

  // What is still taken from libcurl after the reader has had enough.
  static constexpr std::size_t kGraceBytes = 192 * kKiB;

  // The attempt has paused sending by itself, for lack of a body.
  void on_body_ran_dry() { held_.sending = true; }
  void on_head() { has_new_head_ = true; }
  void on_peer_gone() { has_peer_gone_ = true; }
  // libcurl held nothing, because the attempt has no connection just now.
  void on_nothing_to_hold() { held_ = {}; }

  // A piece has come for a reader that is full. If it is not taken, receiving is held.
  bool takes_unwanted(std::size_t size);
  // What libcurl is to hold from now on, if that is not what it holds.
  std::optional<Halves> next_change(bool is_reader_full, bool lacks_body);

  Halves held() const { return held_; }
  bool has_peer_gone() const { return has_peer_gone_; }

 private:
  Halves held_;
  bool has_new_head_ = false;
  bool has_peer_gone_ = false;
  std::size_t unwanted_bytes_ = 0;
};

}  // namespace exec_server
