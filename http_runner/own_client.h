#pragma once

#include "http_runner/audit/audit_log.h"
#include "http_runner/curl/trust_store.h"
#include "http_runner/policy/policy.h"

namespace exec_server {

// Makes the server's own requests about one resource, such as for its token. They go down a chain
// that has no recording and no secrets. It blocks, so it is not for a loop's thread.
//
// They need no allow rule, but their addresses are judged: the resource has chosen their URLs.
class OwnClient {
 public:
  struct Response {
    int status = 0;
    Headers headers;
    std::string body;
  };

  // `audit_log` may be null.
  OwnClient(const Url& resource, std::shared_ptr<const policy::Policy> policy, TrustStore trust,
            AuditLog* audit_log);
  ~OwnClient();

  // Throws ConfigError. Only a GET follows redirects.
  Response send(const std::string& method, const Url& url, Headers headers = {},
                std::string_view body = "",
                std::chrono::milliseconds timeout = std::chrono::seconds(30));

  // Throws ConfigError unless it is HTTPS, or is on loopback as the resource is.
  void check_is_confidential(const Url& url) const;

 private:
  struct Stages;

  Url resource_;
  std::shared_ptr<const policy::Policy> policy_;
  TrustStore trust_;
  AuditLog* audit_log_;
  std::unique_ptr<Stages> stages_;  // made for the first request
};

// What OwnClient goes by.
std::shared_ptr<const policy::Policy> policy_for_own_requests(const policy::Policy& policy,
                                                              const Url& resource);

}  // namespace exec_server
