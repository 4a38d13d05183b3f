#pragma once

#include "door/door.h"

namespace exec_server::client {

// Serves $EXEC_SERVER_CONTROL, by which a command changes its cassette. The server holds the
// cassettes and makes every decision.
class CassetteControl {
 public:
  // `password` is the first step of each path.
  CassetteControl(EventLoop& loop, ClientSession& session, Door& door, UniqueFd listening,
                  std::string password);
  ~CassetteControl();

  const std::string& url() const { return url_; }

 private:
  class Caller;

  EventLoop& loop_;
  ClientSession& session_;
  Door& door_;
  std::string password_;
  std::string url_;
  JsonReader reader_;
  std::list<Caller> callers_;
  Listener listener_;
};

}  // namespace exec_server::client
