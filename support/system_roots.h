#pragma once

#include <string>

namespace exec_server {

// The file in which this machine keeps its trusted roots, or nothing if it has none. The paths
// built into OpenSSL and libcurl are no guide when those came in the portable archive.
std::string system_ca_bundle();

}  // namespace exec_server
