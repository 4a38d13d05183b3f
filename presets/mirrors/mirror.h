#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/url.h"
#include "support/paths.h"

namespace exec_server::presets {

// A token, and the key of a [[secret]] that says how it travels.
struct Login {
  static Login prefixed(std::string prefix, std::string token);
  static Login basic(std::string user, std::string password);  // either may be the token

  std::string token;  // empty if there is none
  std::string key;
  std::string value;
};

// A registry that the user's settings name.
struct Mirror {
  // Nothing unless it is an http or https URL. A login in the URL is taken over.
  static std::optional<Mirror> at(std::string_view url);

  // The path under which its index and its files lie, with no slash at the end.
  std::string root() const;

  Url url;
  Login login;
  std::string variable;            // where the tool looks for the token, if it must find one
  std::vector<std::string> posts;  // paths below the root to which a POST only asks
};

struct SettingsSearch : UntrustedPlaces {
  mutable std::set<std::string> passed_over;  // files of the user's that lie in such a place
};

// These take no setting and run no program from `places`. They throw ConfigError.
using FindMirrors = std::vector<Mirror>(const SettingsSearch& places);
FindMirrors apt_mirrors, cargo_mirrors, go_mirrors, maven_mirrors, npm_mirrors, pypi_mirrors;

}  // namespace exec_server::presets
