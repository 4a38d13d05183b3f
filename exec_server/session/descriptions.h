#pragma once

#include <string>

#include "exec_server/session/services.h"

// What the server says about itself, as JSON.
namespace exec_server {

// How a session's messages reach us.
enum class Carrier : std::uint8_t { socket, posts, one_post };

std::string environment_info(const Services& services);
// `acp_id` may be empty.
std::string initialize_result(const Services& services, const std::string& session_id,
                              const std::string& acp_id, Carrier carrier);
// What a door needs to know of the client's policy.
std::string route_result(const Services& services, const Url& url, std::string_view client);
std::string ports_result(const Services& services, std::string_view client);

// The error for a method that we do not have.
RpcError missing_method(std::string_view method);

}  // namespace exec_server
