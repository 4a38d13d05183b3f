#include "door/tool_environment.h"

#include <fmt/core.h>

#include <filesystem>

#include "door/pem_files.h"
#include "support/result.h"
#include "support/text.h"

namespace exec_server::client {

CertificateAuthority open_authority(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw ConfigError(fmt::format("cannot make the folder {}: {}", folder, error.message()));
  const std::string path = folder + "/ca-key.pem";
  if (!std::filesystem::exists(path, error)) {
    publish_file(path, CertificateAuthority().secret_pem(), 0600, IfPresent::keep);
  }
  const std::string pem = read_pem_file(path);
  try {
    return CertificateAuthority(pem);
  } catch (const ConfigError& cause) {
    throw ConfigError(
        fmt::format("cannot use {}: {}; remove it to get a new CA", path, cause.what()));
  }
}

ToolVariables tool_variables(const std::string& proxy_url, const TrustFiles& trust) {
  ToolVariables variables = trust.variables();
  for (const char* name : {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"}) {
    variables.emplace_back(name, proxy_url);
  }
  variables.emplace_back("NODE_USE_ENV_PROXY", "1");
  return variables;
}

void write_shell_file(const std::string& folder, const ToolVariables& variables, mode_t mode) {
  std::string text;
  for (const auto& [name, value] : variables) {
    text += fmt::format("export {}='{}'\n", name, replace_all(value, "'", R"('\'')"));
  }
  publish_file(folder + "/env", text, mode, IfPresent::replace);
}

}  // namespace exec_server::client
