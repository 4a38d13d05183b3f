#pragma once

#include <string>

#include "tests/common/http_client.h"
#include "tests/common/rpc_client.h"

namespace exec_server::test {

// An initialised connection to /acp, driven one HTTP request at a time. An empty lane means the
// connection's own.
class AcpConnection {
 public:
  explicit AcpConnection(std::string url);

  const std::string& id() const { return id_; }
  Fields headers(const std::string& lane = {}) const;

  HttpResponse post(const Json& message, const std::string& lane = {}) const;
  // Sends the GET. The response's head is still to be read.
  HttpClient request_events(const std::string& lane = {}) const;
  // Likewise, but reads the head, and throws unless that is 200.
  HttpClient listen(const std::string& lane = {}) const;
  HttpResponse close() const;

 private:
  std::string url_;
  std::string id_;
};

// The next event as a message. Throws Closed at the end of the stream.
Json next_message(HttpClient& events);

}  // namespace exec_server::test
