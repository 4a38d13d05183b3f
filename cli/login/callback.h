#pragma once

#include <list>
#include <map>

#include "net/fd_watch.h"
#include "net/listener.h"

namespace exec_server::oauth {

// Where the browser comes back to. Its address can also be pasted on stdin.
class Callback {
 public:
  using Parameters = std::map<std::string, std::string>;

  // 0 is for any free port. Throws ConfigError.
  explicit Callback(std::uint16_t port);
  ~Callback();

  std::string uri() const;
  // For the first that has this `state`. Throws ConfigError after ten minutes.
  Parameters wait(const std::string& state);

 private:
  class Visit;

  bool take(std::string_view address);
  void read_pasted();

  EventLoop loop_;
  std::list<Visit> visits_;
  Listener listener_;
  std::optional<FdWatch> input_;
  std::string pasted_;
  std::string state_;
  std::optional<Parameters> result_;
};

// With $BROWSER, or else xdg-open. It does not wait, and says nothing if there is none.
void open_in_browser(const std::string& url);

}  // namespace exec_server::oauth
