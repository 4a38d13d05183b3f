#include "door/tool_environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/file.h"
#include "support/process.h"
#include "support/system_roots.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxPemSize = 16 * kMiB;

enum class IfPresent { keep, replace };

// A tool, or a second proxy that starts just now, never sees half a file.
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
  const auto content = read_file(path, kMaxPemSize);
  if (!content) throw ConfigError(content.error().message);
  return std::string(without_byte_order_mark(*content));
}

}  // namespace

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

std::string system_bundle_path() {
  const std::string chosen = environment_variable("SSL_CERT_FILE");
  return ::access(chosen.c_str(), R_OK) == 0 ? chosen : system_ca_bundle();
}

void write_trust_files(const std::string& folder, const CertificateAuthority& authority) {
  const std::string ours = authority.certificate_pem();
  const std::string roots = system_bundle_path();
  // The roots hold ours already if this shell has sourced `env`.
  const std::string bundle =
      ours + (roots.empty() ? "" : replace_all(read_pem_file(roots), ours, ""));
  // apt reads no variable for its roots. Its syntax has no escapes, so some paths cannot be given.
  const bool suits_apt = folder.find_first_of("\"\n") == std::string::npos;
  const std::string apt =
      suits_apt ? fmt::format("Acquire::https::CAInfo \"{}/bundle.pem\";\n", folder) : "";
  publish_file(folder + "/ca.pem", ours, 0644, IfPresent::replace);
  publish_file(folder + "/bundle.pem", bundle, 0644, IfPresent::replace);
  publish_file(folder + "/apt.conf", apt, 0644, IfPresent::replace);
}

ToolVariables tool_variables(const std::string& proxy_url, const std::string& folder) {
  ToolVariables variables;
  for (const char* name : {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"}) {
    variables.emplace_back(name, proxy_url);
  }
  // These take the place of the system's roots, which tunnelled hosts still need.
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
                           "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE"}) {
    variables.emplace_back(name, folder + "/bundle.pem");
  }
  variables.emplace_back("NODE_EXTRA_CA_CERTS", folder + "/ca.pem");
  variables.emplace_back("NODE_USE_ENV_PROXY", "1");
  variables.emplace_back("APT_CONFIG", folder + "/apt.conf");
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
