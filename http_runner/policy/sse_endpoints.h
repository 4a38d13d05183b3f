#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "http_runner/policy/path.h"
#include "protocol/url.h"

namespace exec_server::policy {

// In MCP's old transport, a stream's `endpoint` event names the URL that takes the calls. The rules
// of the stream's URL must cover that one too. All loops share this.
class SseEndpoints {
 public:
  using Send = std::function<void(std::string event)>;  // from any thread

  struct Found {
    std::vector<Url> streams;  // whose endpoint an origin could take the URL for
    Send send;                 // set if it is exactly that of an open stream of this client's
  };

  // The stream counts as open while the result lives.
  std::shared_ptr<void> add(const Url& stream, const Url& endpoint, std::string_view client,
                            Send send);
  std::shared_ptr<const Found> find(const Url& url, std::string_view client) const;  // or null

 private:
  struct Open {
    Url stream;
    Send send;
  };
  struct Place {
    Url stream;
    Path path;
    std::size_t users = 0;
  };
  using Key = std::pair<std::string, std::string>;

  void close(const Key& exact, const Key& place);

  std::atomic<bool> is_empty_ = true;
  mutable std::mutex mutex_;
  std::map<Key, Open> open_;     // by client and URL
  std::map<Key, Place> places_;  // by host, and then by the paths of both
  std::deque<Key> closed_;       // some servers keep a session when its stream has gone
};

}  // namespace exec_server::policy
