#pragma once

#include "http_runner/credentials/text_set.h"
#include "http_runner/stage.h"

// What is said of a miss, which ends up in logs.
namespace exec_server::recording {

// The credentials that may be in a request, beyond those that a name or a shape gives away.
TextSet secrets_around(const Request& request, const policy::Policy* policy);

std::string describe_miss(const Request& request, std::string_view cause, const TextSet& secrets);

}  // namespace exec_server::recording
