#pragma once

#include <curl/curl.h>

#include <memory>
#include <vector>

#include "support/buffer.h"

namespace exec_server {

template <auto release>
struct Releaser {
  template <typename T>
  void operator()(T* handle) const {
    release(handle);
  }
};

using EasyHandle = std::unique_ptr<CURL, Releaser<curl_easy_cleanup>>;
using UrlHandle = std::shared_ptr<CURLU>;
using MultiHandle = std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>>;

// Lines for libcurl, which only ever reads them. Its own list allocates twice per line, and walks
// to the end for each.
class LineList {
 public:
  void add(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      text_.append(part);
    }
    text_.append('\0');
    ++count_;
  }

  std::size_t size() const { return text_.size(); }

  // Null if there are no lines. Nothing may be added afterwards.
  curl_slist* link() {
    nodes_.resize(count_);
    char* line = text_.data();
    for (std::size_t i = 0; i < count_; ++i) {
      nodes_[i] = {line, i + 1 < count_ ? &nodes_[i + 1] : nullptr};
      line += std::strlen(line) + 1;
    }
    return nodes_.empty() ? nullptr : nodes_.data();
  }

 private:
  Buffer text_;
  std::size_t count_ = 0;
  std::vector<curl_slist> nodes_;
};

}  // namespace exec_server
