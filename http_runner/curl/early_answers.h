#pragma once

#include "http_runner/curl/socket_poller.h"

namespace exec_server {

// An origin that refuses an upload may answer and close at once. libcurl's next write then fails,
// and it gives up without reading the answer, which lies in the socket. It has no hook for writes,
// so we stand in for send(): while one of these lives, a socket that carries a request and has
// unread input is only "busy".
class AnswersBeforeSendErrors {
 public:
  explicit AnswersBeforeSendErrors(SocketPoller& poller);
  AnswersBeforeSendErrors(const AnswersBeforeSendErrors&) = delete;
  ~AnswersBeforeSendErrors();
};

}  // namespace exec_server
