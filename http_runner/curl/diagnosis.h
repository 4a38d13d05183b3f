#pragma once

#include <curl/curl.h>

#include "http_runner/proxy_settings.h"
#include "protocol/failure.h"

namespace exec_server {

// What is known of a transfer that libcurl gave up on.
struct Symptoms {
  CURLcode code = CURLE_OK;
  std::string_view detail;  // libcurl's error buffer
  int os_error = 0;
  long proxy_status = 0;  // of the answer to CONNECT
  bool was_sent = false;
  bool has_head = false;
};

Failure diagnose(const Symptoms& symptoms, const Url& url, const Proxy* proxy);

}  // namespace exec_server
