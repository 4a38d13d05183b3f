#include "http_runner/policy/subject.h"

#include "http_runner/policy/host_pattern.h"
#include "support/text.h"

namespace exec_server::policy {

Subject::Subject(const Request& viewed, std::string_view identity)
    : request(viewed), client(identity) {
  if (request.url.host_kind == HostKind::domain) {
    name = without_trailing_dots(request.url.host);
  } else {
    address = IpAddress::parse(request.url.host);
  }
  for (const Header& header : request.headers) {
    const std::string_view key = header.name;
    if (key == "x-http-method-override" || key == "x-http-method" || key == "x-method-override") {
      const auto methods = split_list(header.value);
      method_overrides.insert(method_overrides.end(), methods.begin(), methods.end());
    }
  }
}

const Path& Subject::path() const {
  if (!path_) path_ = Path(request.url.path_as_sent());
  return *path_;
}

}  // namespace exec_server::policy
