#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "protocol/url.h"

namespace exec_server::oauth {

using WallTime = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

inline WallTime wall_time() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

// A client of one authorization server, and its tokens for one MCP server.
struct Login {
  // A third of its life ahead of expiry, and a minute at most.
  std::optional<WallTime> refresh_at() const {
    if (!expires_at) return std::nullopt;
    return *expires_at -
           std::min<WallTime::duration>((*expires_at - obtained_at) / 3, std::chrono::minutes(1));
  }

  std::string url;
  std::string resource;
  std::string issuer;
  std::string token_endpoint;
  std::string revocation_endpoint;
  std::string client_id;
  std::string client_secret;
  std::string auth_method;
  bool is_preregistered = false;
  std::uint16_t callback_port = 0;  // if the user has chosen one
  std::string scope;                // that was asked for
  std::string access_token;         // empty once the login has ended
  std::string refresh_token;
  WallTime obtained_at;
  std::optional<WallTime> expires_at;
};

// The form of an MCP server's URL by which its login is kept.
inline std::string login_key(const Url& url) {
  return url.origin() + url.path.substr(0, url.path.find_last_not_of('/') + 1);
}

// As a shell takes it.
std::string login_command(const Url& url, std::string_view scope = "");

}  // namespace exec_server::oauth
