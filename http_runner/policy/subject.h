#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "http_runner/intent.h"
#include "http_runner/policy/path.h"
#include "http_runner/policy/sse_endpoints.h"
#include "protocol/ip_address.h"
#include "protocol/request.h"
#include "support/rare.h"

namespace exec_server::policy {

// A request as rules see it. The request outlives it.
class Subject {
 public:
  explicit Subject(const Request& viewed, std::string_view identity = "anonymous");

  const Path& path() const;
  bool is_upgrade() const { return request.kind == RequestKind::upgrade; }
  bool is_tunnel() const { return request.kind == RequestKind::tunnel; }
  bool is_raw() const { return request.kind != RequestKind::ordinary; }

  const Request& request;
  std::string_view client;
  std::string_view name;             // the host without trailing dots; empty for an address
  std::optional<IpAddress> address;  // if the URL has one in place of a name
  // Methods named in headers such as X-HTTP-Method-Override, which many origins obey.
  std::vector<std::string_view> method_overrides;
  std::shared_ptr<const SseEndpoints::Found> endpoint_of;
  const Act* act = nullptr;  // the one in its body that is being judged

 private:
  mutable Rare<Path> path_;  // most rules never ask for it
};

}  // namespace exec_server::policy
