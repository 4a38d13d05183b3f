#include "http_runner/policy/git_endpoint.h"

#include <fmt/core.h>

namespace exec_server::policy {

bool is_git_endpoint(const Subject& subject) {
  const Request& request = subject.request;
  const Url& url = request.url;
  if (subject.is_raw() || !subject.method_overrides.empty() || subject.path().is_ambiguous())
    return false;
  const auto ends_repository = [&](std::string_view tail) {
    // A forge has pages of its own below a repository, whose last steps a client can choose.
    const std::size_t end = url.path.find(".git/");
    return url.path.ends_with(tail) &&
           (end == std::string::npos || end + 4 + tail.size() == url.path.size());
  };
  return std::ranges::any_of(std::array{"git-upload-pack", "git-receive-pack"}, [&](auto service) {
    if (request.method == "GET")
      return ends_repository("/info/refs") && url.query == fmt::format("service={}", service) &&
             request.body.is_empty();
    return request.method == "POST" && ends_repository(fmt::format("/{}", service)) && !url.query &&
           media_type(request.headers) == fmt::format("application/x-{}-request", service);
  });
}

bool may_be_push(const Subject& subject) {
  const Request& request = subject.request;
  static const Path endpoint(kPushEndpoint);
  const auto names_it = [](std::string_view text) {
    return to_lower(percent_decode(text)).find("receive-pack") != std::string::npos;
  };
  return !subject.is_raw() && !request.body.is_empty() &&
         (names_it(request.url.target()) || names_it(media_type(request.headers)) ||
          subject.path().may_be_under(endpoint));
}

}  // namespace exec_server::policy
