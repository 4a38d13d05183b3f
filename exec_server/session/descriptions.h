#pragma once

#include <string>

#include "exec_server/session/services.h"

// What the server says about itself, as JSON.
namespace exec_server {

std::string environment_info(const Services& services);
// `acp_id` may be empty. `is_posted` says that each message comes as the body of a POST.
std::string initialize_result(const Services& services, const std::string& session_id,
                              const std::string& acp_id, bool is_posted);

// The error for a method that we do not have.
RpcError missing_method(std::string_view method);

}  // namespace exec_server
