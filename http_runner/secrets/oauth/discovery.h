#pragma once

#include "http_runner/own_client.h"

// Finding the authorization server of an MCP server. Failures throw ConfigError.
namespace exec_server::oauth {

// A parameter of the Bearer challenge in WWW-Authenticate; empty if there is none.
std::string challenge_parameter(const Headers& headers, std::string_view name);

struct Authority {
  std::string resource;  // exactly as the MCP server has spelt it
  std::string scope;     // that it asks for
  std::string issuer;
  std::string authorization_endpoint;
  std::string token_endpoint;
  std::string registration_endpoint;
  std::string revocation_endpoint;
  std::vector<std::string> auth_methods;
  bool has_pkce = false;
  bool has_offline_access = false;
  bool names_issuer = false;  // in each callback
};

Authority discover(OwnClient& client, const Url& url);

// `what` is for the message.
Url endpoint_url(const std::string& text, std::string_view what);

}  // namespace exec_server::oauth
