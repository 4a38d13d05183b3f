#pragma once

#include <curl/curl.h>

#include "http_runner/curl/attempt/resending.h"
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

// Whether the connection ended under the transfer.
bool is_lost_connection(CURLcode code);

Failure not_sent_again(Resending::Verdict verdict, Setback setback, const Url& url);
Failure stream_was_reset(std::string_view reason, bool has_head, const Url& url);
Failure broke_http2(bool has_head, const Url& url);
Failure diagnose(const Symptoms& symptoms, const Url& url, const Proxy* proxy);

}  // namespace exec_server
