#pragma once

// The program stands in for two functions that libcurl calls, where it offers no option or hook.
namespace exec_server {

// An origin that refuses an upload may answer and close at once. libcurl's next write then fails,
// and it gives up without reading the answer, which lies in the socket. It has no hook for writes,
// so we stand in for send(): while one of these lives, a socket with unread input is only "busy".
class AnswersBeforeSendErrors {
 public:
  AnswersBeforeSendErrors();
  AnswersBeforeSendErrors(const AnswersBeforeSendErrors&) = delete;
  ~AnswersBeforeSendErrors();
};

}  // namespace exec_server
