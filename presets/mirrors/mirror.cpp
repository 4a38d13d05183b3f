#include "presets/mirrors/mirror.h"

#include "support/text.h"

namespace exec_server::presets {

Login Login::prefixed(std::string prefix, std::string token) {
  return {std::move(token), "prefix", std::move(prefix)};
}

Login Login::basic(std::string user, std::string password) {
  if (password.empty()) return {std::move(user), "basic_password", ""};
  return {std::move(password), "basic_user", std::move(user)};
}

std::optional<Mirror> Mirror::at(std::string_view url) {
  auto parsed = parse_url(trim(url));
  if (!parsed) return std::nullopt;
  Login login = Login::basic(percent_decode(parsed->username), percent_decode(parsed->password));
  return Mirror{std::move(*parsed), std::move(login)};
}

std::string Mirror::root() const {
  std::string path = url.path.substr(0, url.path.find_last_not_of('/') + 1);
  // Indexes of Python packages and of crates keep their files beside themselves.
  for (const std::string_view index : {"/simple", "/+simple", "/index"}) {
    if (path.ends_with(index)) return path.substr(0, path.size() - index.size());
  }
  return path;
}

}  // namespace exec_server::presets
