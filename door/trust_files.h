#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "door/certificate_authority.h"

namespace exec_server::client {

using ToolVariables = std::vector<std::pair<std::string, std::string>>;

// The file of roots that tools trust without us, or empty if there is none.
std::string system_bundle_path();

// What can reach an origin without the door in between, and so needs the public roots.
enum class Tunnels { none, only_other_protocols, any };

// The files that make each tool trust the door, beside all that it has trusted so far.
class TrustFiles {
 public:
  // Goes by this process's variables. `folder` is an absolute path.
  TrustFiles(std::string folder, Tunnels tunnels);

  const ToolVariables& variables() const { return variables_; }
  // But not the key. Throws ConfigError.
  void write(const CertificateAuthority& authority) const;
  // For when there may be tunnels after all. Throws ConfigError.
  void restore_public_roots();

 private:
  void publish(const std::string& name, std::string_view text) const;
  void choose(const std::string& variable, const std::string& users_file, const char* usual);

  std::string folder_;
  std::optional<std::string> npm_roots_;
  ToolVariables variables_;
  std::map<std::string, std::string> sources_;  // of each file that holds more than our CA
  bool has_short_bundle_ = false;
};

}  // namespace exec_server::client
