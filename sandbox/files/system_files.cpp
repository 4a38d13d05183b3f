#include "sandbox/files/system_files.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <memory>
#include <set>

#include "door/trust_files.h"
#include "sandbox/environment.h"
#include "sandbox/network/links.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

// The files among `paths` that exist, each once.
std::set<std::string> real_files(const std::vector<fs::path>& paths) {
  std::set<std::string> found;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    // A variable may name /dev/null.
    if (!error && !fs::is_character_file(real, error)) found.insert(real);
  }
  return found;
}

std::set<std::string> java_store_paths() {
  constexpr const char* kInHome = "lib/security/cacerts";
  std::vector<fs::path> paths{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
  if (const fs::path home = environment_variable("JAVA_HOME"); !home.empty()) {
    paths.insert(paths.end(), {home / kInHome, home / "jre" / kInHome});
  }
  const std::string search_path = environment_variable("PATH");
  for (const fs::path folder : split_list(search_path, ':')) {
    for (const fs::path java : real_files({folder / "java"})) {
      paths.push_back(java.parent_path().parent_path() / kInHome);
    }
  }
  return real_files(paths);
}

// Inside they would belong to `nobody`, and ssh does not start with such a file.
std::set<std::string> ssh_settings_of_others() {
  std::vector<fs::path> paths;
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator("/etc/ssh/ssh_config.d", ignored)) {
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid != ::geteuid())
      paths.push_back(path);
  }
  return real_files(paths);
}

// GnuTLS reads these through p11-kit, and not the bundle, on Arch, Fedora and SUSE.
std::set<std::string> anchor_folders() {
  return real_files({"/etc/ca-certificates/trust-source/anchors",
                     "/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors"});
}

// Returns the path of a copy of `anchors` that also holds our CA.
std::string with_our_anchor(const fs::path& anchors, const RunFolder& folder,
                            const std::string& name) {
  const fs::path copy = folder.make_folder(name);
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(anchors, ignored)) {
    // Whatever we cannot read, the command could not either.
    if (fs::is_regular_file(file, ignored)) fs::copy_file(file, copy / file.filename(), ignored);
  }
  // A run inside a run keeps the outer one's.
  const fs::path ours = copy / (fs::path(folder.path()).filename() += ".pem");
  fs::copy_file(folder.path() + "/ca.pem", ours);
  return copy;
}

// The host's other names go through the door, and the server resolves them with the real file.
// Its own has an address to itself, as on Debian, so that looking that up gives the name back.
std::string hosts_file() {
  return fmt::format(
      "127.0.0.1 localhost localhost.localdomain\n"
      "::1 localhost ip6-localhost ip6-loopback\n"
      "127.0.1.1 {}\n",
      own_host_name());
}

void append_big_endian(std::string& out, std::uint64_t number, int size) {
  for (int shift = (size - 1) * 8; shift >= 0; shift -= 8) {
    out += static_cast<char>(number >> shift);
  }
}

void append_sized(std::string& out, std::string_view bytes, int size_of_length) {
  append_big_endian(out, bytes.size(), size_of_length);
  out += bytes;
}

}  // namespace

std::vector<FileCover> system_file_covers(const RunFolder& folder) {
  std::vector<FileCover> covers;
  const auto cover = [&](const std::set<std::string>& targets, const std::string& source) {
    for (const std::string& target : targets) {
      covers.push_back({target, source});
    }
  };
  // With no `search`, the resolver would add the domain of the host's name, and every name
  // resolves.
  cover({"/etc/resolv.conf"},
        folder.write("/resolv.conf", fmt::format("nameserver {}\nsearch .\n", kGatewayAddress)));
  cover({"/etc/hosts"}, folder.write("/hosts", hosts_file()));
  if (const auto nsswitch = read_file("/etc/nsswitch.conf", kMiB)) {
    cover({"/etc/nsswitch.conf"},
          folder.write("/nsswitch.conf", with_plain_host_lookup(*nsswitch)));
  }
  // These would look names up for real, from outside.
  cover(real_files({"/var/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve",
                    "/run/avahi-daemon/socket"}),
        folder.path() + RunFolder::kEmptyFile);

  for (const std::string& path : ssh_settings_of_others()) {
    if (const auto text = read_file(path, kMiB)) cover({path}, folder.write_private(*text));
  }

  const std::string bundle_path = folder.path() + "/bundle.pem";
  cover(real_files({"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", system_bundle_path()}),
        bundle_path);
  for (const std::string& anchors : anchor_folders()) {
    cover({anchors}, with_our_anchor(anchors, folder, fmt::format("/anchors-{}", covers.size())));
  }
  if (const auto stores = java_store_paths(); !stores.empty()) {
    const auto bundle = read_file(bundle_path, 32 * kMiB);
    if (!bundle) throw ConfigError(bundle.error().message);
    cover(stores, folder.write("/cacerts", java_trust_store(*bundle)));
  }
  return covers;
}

std::string with_plain_host_lookup(std::string_view nsswitch) {
  std::string text;
  for (const std::string_view line : split_list(nsswitch, '\n')) {
    if (trim(line.substr(0, line.find(':'))) != "hosts") text.append(line).append("\n");
  }
  return text + "hosts: files dns\n";
}

std::string java_trust_store(std::string_view pem) {
  constexpr std::uint64_t kMagicAndVersion = 0xFEEDFEED'00000002;
  constexpr std::uint64_t kTrustedCertificate = 2;
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  std::string entries;
  std::size_t count = 0;
  unsigned char* der = nullptr;
  long size = 0;
  while (PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, input.get(), nullptr, nullptr)) {
    append_big_endian(entries, kTrustedCertificate, 4);
    append_sized(entries, fmt::format("root-{}", ++count), 2);
    append_big_endian(entries, 0, 8);  // when it was added
    append_sized(entries, "X.509", 2);
    append_sized(entries, {reinterpret_cast<char*>(der), static_cast<std::size_t>(size)}, 4);
    OPENSSL_free(der);
  }
  ERR_clear_error();  // the end of the text counts as one

  std::string store;
  append_big_endian(store, kMagicAndVersion, 8);
  append_big_endian(store, count, 4);
  store += entries;

  // The format ends with a digest of the usual password in UTF-16, a fixed phrase, and the rest.
  std::string digested;
  for (const char letter : std::string_view("changeit")) {
    append_big_endian(digested, static_cast<std::uint64_t>(letter), 2);
  }
  digested.append("Mighty Aphrodite").append(store);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(digested.data()), digested.size(), digest.data());
  return store.append(digest.begin(), digest.end());
}

}  // namespace exec_server::client
