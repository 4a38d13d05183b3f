#pragma once

#include "client/fetch/fetch_body.h"
#include "net/fd_watch.h"

namespace exec_server::client {

// Reads a body piece by piece without making the loop wait for a pipe, so that an early answer or
// a timeout is seen while the pipe is silent.
class BodyFeeder {
 public:
  // Returns whether it wants the next piece. The body has_ended() when it gets the last.
  using OnPiece = std::function<bool(const Result<std::string, FetchFailure>& piece)>;

  BodyFeeder(EventLoop& loop, FetchBody& body, OnPiece on_piece);

  void resume() { step_.schedule(); }

 private:
  void step();

  EventLoop& loop_;
  FetchBody& body_;
  OnPiece on_piece_;
  Deferred step_;
  UniqueFd poller_;
  std::optional<FdWatch> watch_;
};

}  // namespace exec_server::client
