#include "door/trust_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "door/npm_trust.h"
#include "door/pem_files.h"
#include "support/file.h"
#include "support/process.h"
#include "support/system_roots.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr const char* kBundle = "bundle.pem";
constexpr const char* kNpmBundle = "npm_config_cafile.pem";
constexpr const char* kShortBundle = "short-bundle.pem";

std::string first_variable_of(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return "";
}

}  // namespace

std::string system_bundle_path() {
  const std::string chosen = environment_variable("SSL_CERT_FILE");
  return ::access(chosen.c_str(), R_OK) == 0 ? chosen : system_ca_bundle();
}

TrustFiles::TrustFiles(std::string folder, Tunnels tunnels)
    : folder_(std::move(folder)), npm_roots_(npm_roots()) {
  sources_[kBundle] = system_bundle_path();
  variables_ = {{"SSL_CERT_FILE", folder_ + "/bundle.pem"}, {"APT_CONFIG", folder_ + "/apt.conf"}};
  choose("NIX_SSL_CERT_FILE", environment_variable("NIX_SSL_CERT_FILE"), kBundle);
  // With OpenSSL 3.0, reading the public roots costs these tools 40 ms for each connection.
  has_short_bundle_ = tunnels != Tunnels::any;
  const char* for_http = has_short_bundle_ ? kShortBundle : kBundle;
  choose("CURL_CA_BUNDLE", environment_variable("CURL_CA_BUNDLE"),
         tunnels == Tunnels::none ? kShortBundle : kBundle);
  for (const char* name : {"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "HTTPLIB2_CA_CERTS"}) {
    choose(name, environment_variable(name), for_http);
  }
  // These tools go on to another's variable, which ours would hide.
  for (const char* name : {"REQUESTS_CA_BUNDLE", "PIP_CERT"}) {
    choose(name, first_variable_of({name, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}), for_http);
  }
  choose("AWS_CA_BUNDLE", first_variable_of({"AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}), for_http);
  choose("NODE_EXTRA_CA_CERTS", environment_variable("NODE_EXTRA_CA_CERTS"), "ca.pem");
  // Only then, since npm would read a whole bundle again for each connection.
  for (const char* name : {"npm_config_cafile", "NPM_CONFIG_CAFILE"}) {
    if (npm_roots_) variables_.emplace_back(name, fmt::format("{}/{}", folder_, kNpmBundle));
  }
}

void TrustFiles::choose(const std::string& variable, const std::string& users_file,
                        const char* usual) {
  std::string name = usual;
  // It names a file of ours if this shell has sourced `env`.
  if (users_file != fmt::format("{}/{}", folder_, usual) && is_readable_file(users_file)) {
    const auto same =
        std::ranges::find_if(sources_, [&](const auto& one) { return one.second == users_file; });
    name = same == sources_.end() ? to_lower(variable) + ".pem" : same->first;
    sources_[name] = users_file;
  }
  variables_.emplace_back(variable, fmt::format("{}/{}", folder_, name));
}

void TrustFiles::publish(const std::string& name, std::string_view text) const {
  publish_file(fmt::format("{}/{}", folder_, name), text, 0644, IfPresent::replace);
}

void TrustFiles::restore_public_roots() {
  if (std::exchange(has_short_bundle_, false))
    publish(kShortBundle, read_pem_file(folder_ + "/" + kBundle));
}

void TrustFiles::write(const CertificateAuthority& authority) const {
  const std::string ours = authority.certificate_pem();
  publish("ca.pem", ours);
  const auto publish_with_ours = [&](const std::string& name, const std::string& theirs) {
    publish(name, ours + replace_all(theirs, ours, ""));
  };
  for (const auto& [name, source] : sources_) {
    const std::string theirs = source.empty() ? "" : read_pem_file(source);
    publish_with_ours(name, certificates_in(theirs));
    if (name == kBundle && has_short_bundle_)
      publish_with_ours(kShortBundle, without_public_roots(theirs));
  }
  if (npm_roots_) publish_with_ours(kNpmBundle, certificates_in(*npm_roots_));
  // apt reads no variable for its roots. Its syntax has no escapes, so some paths cannot be given.
  const bool suits_apt = folder_.find_first_of("\"\n") == std::string::npos;
  publish("apt.conf",
          suits_apt ? fmt::format("Acquire::https::CAInfo \"{}/bundle.pem\";\n", folder_) : "");
}

}  // namespace exec_server::client
