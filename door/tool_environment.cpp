#include "door/tool_environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
void publish_file(const std::string& path, std::string_view content, mode_t mode,
                  IfPresent choice) {
  std::string partial = path + ".XXXXXX";
  const UniqueFd file(::mkostemp(partial.data(), O_CLOEXEC));
  int error = file && ::fchmod(file.get(), mode) == 0 ? write_all(file.get(), content) : errno;
  if (error == 0 && choice == IfPresent::replace) {
    if (::rename(partial.c_str(), path.c_str()) == 0) return;
    error = errno;
  } else if (error == 0 &&
             (::fsync(file.get()) != 0 || ::link(partial.c_str(), path.c_str()) != 0)) {
    error = errno == EEXIST ? 0 : errno;
  }
  if (file) ::unlink(partial.c_str());
  if (error != 0)
    throw ConfigError(fmt::format("cannot write {}: {}", path, describe_errno(error)));
}

std::string read_pem_file(const std::string& path) {
  const auto content = read_file(path, 16 * kMiB);
  if (!content) throw ConfigError(content.error().message);
  return std::string(without_byte_order_mark(*content));
}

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
