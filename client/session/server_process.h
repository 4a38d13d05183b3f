#pragma once

#include "exec_server/client.h"
#include "support/clock.h"
#include "support/file.h"

namespace exec_server::client {

// A server as a child process, which ends with this one however that ends.
class ServerProcess {
 public:
  ~ServerProcess();

  // Waits until it listens, or throws Error. A detached server has a session of its own, so that
  // no signal from a terminal or to our process group reaches it.
  void start(const PrivateServerOptions& options, bool is_detached);
  // Its exit status, or 128 plus the signal that killed it.
  int stop();
  void signal(int signal) const;

  const std::string& url() const { return url_; }
  int channel() const { return channel_.get(); }  // becomes readable when the server has gone

 private:
  bool read_output(TimePoint deadline);
  const std::string& make_folder();
  void remove_folder();

  std::string folder_;
  UniqueFd channel_;
  pid_t pid_ = 0;
  int status_ = -1;
  std::string output_;
  std::string url_;
};

}  // namespace exec_server::client
