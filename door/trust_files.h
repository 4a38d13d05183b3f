#pragma once

#include <map>
#include <string>
#include <vector>

#include "door/certificate_authority.h"

namespace exec_server::client {

using ToolVariables = std::vector<std::pair<std::string, std::string>>;

// The file of roots that tools trust without us, or empty if there is none.
std::string system_bundle_path();

// The files that make each tool trust the door, beside all that it has trusted so far.
class TrustFiles {
 public:
  // Goes by this process's variables. `folder` is an absolute path.
  explicit TrustFiles(std::string folder);

  const ToolVariables& variables() const { return variables_; }
  // But not the key. Throws ConfigError.
  void write(const CertificateAuthority& authority) const;

 private:
  void choose(const std::string& variable, const std::string& users_file, const char* usual);

  std::string folder_;
  ToolVariables variables_;
  std::map<std::string, std::string> sources_;  // of each file that holds more than our CA
};

}  // namespace exec_server::client
