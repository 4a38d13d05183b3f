#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "exec_server/client.h"

namespace exec_server::client {

// Carries a call's events from the client's thread to one that waits for them.
class Stream::Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  // Throws std::logic_error on the client's own thread, as the waits below do: they would never
  // end.
  explicit Inbox(std::thread::id client_thread);

  StreamCallbacks callbacks();

  // These throw the call's Error once there is nothing else to return.
  Response wait_for_response();
  std::optional<std::string> wait_for_data();
  // False if the rest of an upload is not wanted.
  bool wait_until_writable();

 private:
  void refuse_client_thread() const;
  template <typename Change>
  void update(Change change);

  std::thread::id client_thread_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Response> response_;
  std::deque<std::string> pieces_;
  std::optional<Error> error_;
  bool is_writable_ = false;
  bool has_ended_ = false;
};

}  // namespace exec_server::client
