#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/paths.h"

// Ready-made policies for common tools and services.
namespace exec_server::presets {

struct Preset {
  // As a policy file, with this machine's mirrors. It holds no token.
  std::string text;
  // The mirrors' tokens, by the variables in which `text` looks for them.
  std::map<std::string, std::string> tokens;
  std::vector<std::string> notes;  // for the user
};

// What replay is to leave out when it compares a tool's requests.
struct Matching {
  std::vector<std::string> ignored;  // values of --match-ignore
  std::vector<std::string> masks;    // of --match-mask
};

Matching matching_of(const std::vector<std::string>& names);

// By name.
std::map<std::string, std::string> summaries();

// Reads the tool's settings, and may run it. Throws ConfigError.
Preset make_preset(const std::string& name, const UntrustedPlaces& places);

}  // namespace exec_server::presets
