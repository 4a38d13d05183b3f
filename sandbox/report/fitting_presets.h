#pragma once

#include "protocol/request.h"
#include "support/paths.h"

namespace exec_server::client {

// A sentence that names the presets which allow all the requests to some of these origins. Empty if
// none does.
std::string describe_fitting_presets(
    const std::vector<std::vector<exec_server::Request>>& requests_by_origin,
    const UntrustedPlaces& places);

}  // namespace exec_server::client
