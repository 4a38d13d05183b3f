#pragma once

#include <vector>

#include "http_runner/curl/curl_options.h"
#include "http_runner/curl/http2/link_pool.h"
#include "http_runner/curl/resolver.h"
#include "http_runner/curl/shard.h"
#include "http_runner/curl/start_queue.h"
#include "http_runner/curl/trust_store.h"
#include "http_runner/stage.h"

namespace exec_server {

// The end of the chain: sends one hop over the network, and follows no redirect. It holds all that
// transfers share: shards, links, spare handles, sockets, names and TLS state.
class CurlStage final : public Stage {
 public:
  // Throws ConfigError.
  CurlStage(EventLoop& loop, TrustStore trust, const CurlOptions& options);

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override;

  EventLoop& loop() { return loop_; }
  Resolver& resolver() { return resolver_; }
  SocketPoller& poller() { return poller_; }
  StartQueue& start_queue() { return start_queue_; }
  // If the roots differ, no connection or TLS session of the old ones gets another transfer.
  void set_trust(TrustStore trust);
  const TrustStore& trust() const { return trust_; }

  // A new handle with the options that never change.
  EasyHandle make_handle();
  // Such a handle, or a used one. The caller must set all other options, every time.
  EasyHandle take_handle();
  void return_handle(EasyHandle handle);  // null if it is not fit for reuse

  // Points `easy` at an origin. The result must last as long as the transfer.
  UrlHandle set_origin(CURL* easy, const std::string& origin);

  // With an `owner`, no other asker gets the connection. Null if libcurl cannot take the handle.
  Shard* add(CURL* easy, std::string_view owner);
  bool uses_http2() const { return options_.offers_http2; }
  LinkPool& links() { return links_; }
  bool is_crowded() const { return handles_in_use_ > options_.max_large_readers; }

  // Frees the descriptors of pools that no transfer is using. Safe inside a libcurl callback.
  void close_idle_connections() { close_idle_.schedule(); }

 private:
  struct Library {
    Library();
    ~Library() { curl_global_cleanup(); }
  };

  static int on_close_socket(void* self, curl_socket_t fd);

  Library library_;
  EventLoop& loop_;
  TrustStore trust_;
  CurlOptions options_;
  Resolver resolver_;
  SocketPoller poller_;
  std::string last_origin_;
  UrlHandle parsed_origin_;  // null if libcurl refuses it, as it then does again for the transfer
  std::vector<EasyHandle> spare_handles_;
  std::size_t handles_in_use_ = 0;
  std::vector<std::unique_ptr<Shard>> shards_;
  LinkPool links_;
  StartQueue start_queue_;
  Deferred close_idle_;
};

}  // namespace exec_server
