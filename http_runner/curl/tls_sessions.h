#pragma once

#include <array>
#include <mutex>

#include "http_runner/curl/handles.h"

namespace exec_server {

// What lets a new connection resume a TLS session that any multi handle, on any loop, has had.
class TlsSessions {
 public:
  TlsSessions() : share_(curl_share_init()) {
    if (!share_) throw std::bad_alloc();
    const curl_lock_function lock = [](CURL*, curl_lock_data part, curl_lock_access, void* self) {
      static_cast<TlsSessions*>(self)->mutexes_.at(part).lock();
    };
    const curl_unlock_function unlock = [](CURL*, curl_lock_data part, void* self) {
      static_cast<TlsSessions*>(self)->mutexes_.at(part).unlock();
    };
    curl_share_setopt(handle(), CURLSHOPT_USERDATA, this);
    curl_share_setopt(handle(), CURLSHOPT_LOCKFUNC, lock);
    curl_share_setopt(handle(), CURLSHOPT_UNLOCKFUNC, unlock);
    curl_share_setopt(handle(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  }

  CURLSH* handle() const { return share_.get(); }

 private:
  std::array<std::mutex, 32> mutexes_;  // by curl_lock_data, to which a newer libcurl may add
  std::unique_ptr<CURLSH, Releaser<curl_share_cleanup>> share_;
};

}  // namespace exec_server
