#include "http_runner/curl/trust_store.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <openssl/x509.h>

#include <filesystem>
#include <set>

#include "http_runner/curl/root_index.h"
#include "http_runner/curl/tls_sessions.h"
#include "support/file.h"
#include "support/process.h"
#include "support/system_roots.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

std::string system_bundle() {
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  for (const char* path : {built_in, X509_get_default_cert_file()}) {
    if (path != nullptr && ::access(path, R_OK) == 0) return path;
  }
  return system_ca_bundle();
}

void add_certificates(RootIndex& roots, const std::string& path, std::string_view source,
                      std::map<std::string, std::string>& piped) {
  const auto kept = piped.find(path);
  const auto file = kept != piped.end() ? kept->second : read_file(path, 16 * kMiB);
  if (!file) throw ConfigError(fmt::format("{}: {}", source, file.error().message));
  if (is_read_once(path)) piped.emplace(path, *file);
  const auto [count, is_damaged] = roots.add(without_byte_order_mark(*file));
  if (is_damaged) {
    throw ConfigError(fmt::format("{}: certificate {} in {} is damaged", source, count + 1, path));
  }
  if (count == 0) throw ConfigError(fmt::format("{}: {} holds no PEM certificate", source, path));
}

}  // namespace

TrustStore load_trust_store(const std::vector<std::string>& ca_files,
                            std::map<std::string, std::string> piped) {
  RootIndex roots;
  std::set<std::filesystem::path> loaded;
  const auto add_file = [&](const std::string& path, std::string_view source) {
    std::error_code unresolved;
    const auto real_path = std::filesystem::canonical(path, unresolved);
    if (path.empty() || (!unresolved && !loaded.insert(real_path).second)) return;
    add_certificates(roots, path, source, piped);
  };
  if (const std::string system = system_bundle(); !system.empty()) {
    auto bundle = read_file(system, 16 * kMiB);
    if (!bundle) throw ConfigError("the system's CA bundle: " + bundle.error().message);
    roots.add_later(std::move(*bundle));
    std::error_code unresolved;
    loaded.insert(std::filesystem::canonical(system, unresolved));
  }
  for (const std::string& path : ca_files) {
    add_file(path, "--ca-file");
  }
  for (const char* variable : {"CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"}) {
    add_file(environment_variable(variable), variable);
  }

  // Read whole now, and whatever the names, so that no handshake has to touch the disk.
  const std::string folders = environment_variable("SSL_CERT_DIR");
  for (const std::string_view folder : split_list(folders, ':')) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      try {
        if (entry.is_regular_file(missing)) add_file(entry.path(), "SSL_CERT_DIR");
      } catch (const ConfigError&) {
        continue;  // such a folder also holds keys, revocation lists and notes
      }
    }
  }
  const std::size_t fingerprint = roots.fingerprint();
  return {RootIndex::into_store(std::move(roots)), fingerprint, std::move(piped),
          std::make_shared<TlsSessions>()};
}

}  // namespace exec_server
