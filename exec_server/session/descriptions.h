#pragma once

#include <string>

#include "exec_server/session/services.h"

// What the server says about itself, as JSON.
namespace exec_server {

std::string environment_info(const Services& services);
std::string initialize_result(const Services& services, const std::string& session_id);

// The error for a method that we do not have.
RpcError missing_method(std::string_view method);

}  // namespace exec_server
