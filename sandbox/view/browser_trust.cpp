#include "sandbox/view/browser_trust.h"

#include <dlfcn.h>
#include <nlohmann/json.hpp>

#include <array>

#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

// Chromium needs the system's NSS, so we borrow that, and a machine without it needs nothing.
bool write_nss_database(const std::string& folder, std::string pem) {
  void* nss = ::dlopen("libsmime3.so", RTLD_LAZY);
  if (nss == nullptr) return false;
  const auto call = [nss]<typename Returned>(Returned failure, const char* name,
                                             auto... arguments) {
    const auto function =
        reinterpret_cast<Returned (*)(decltype(arguments)...)>(::dlsym(nss, name));
    return function != nullptr ? function(arguments...) : failure;
  };
  void* const none = nullptr;
  if (call(-1, "NSS_InitReadWrite", ("sql:" + folder).c_str()) != 0) return false;
  void* slot = call(none, "PK11_GetInternalKeySlot");
  void* certificate =
      call(none, "CERT_DecodeCertFromPackage", pem.data(), static_cast<int>(pem.size()));
  std::array<unsigned, 3> trust{};
  const bool is_written =
      slot != nullptr && certificate != nullptr && call(-1, "PK11_InitPin", slot, none, "") == 0 &&
      call(-1, "PK11_ImportCert", slot, certificate, 0UL, "exec-server", 0) == 0 &&
      call(-1, "CERT_DecodeTrustString", trust.data(), "C,,") == 0 &&
      call(-1, "CERT_ChangeCertTrust", none, certificate, trust.data()) == 0;
  if (certificate != nullptr) call(0, "CERT_DestroyCertificate", certificate);
  if (slot != nullptr) call(0, "PK11_FreeSlot", slot);
  call(0, "NSS_Shutdown");
  return is_written;
}

void make_chromium_trust(FileView& view, const std::string& authority) {
  const fs::path database = view.home() / ".pki/nssdb";
  const auto pem = read_file(authority, kMiB);
  if (!pem || view.is_opened(database)) return;
  // It is not kept in the home, which another run shares that has another CA.
  const std::string folder = view.folder().path() + "/nssdb";
  fs::create_directory(folder);
  // NSS waits for the disk two dozen times, unless it writes to memory.
  std::string scratch = "/dev/shm/exec-server-XXXXXX";
  const bool is_in_memory = ::mkdtemp(scratch.data()) != nullptr;
  const bool is_written = write_nss_database(is_in_memory ? scratch : folder, *pem);
  std::error_code ignored;
  if (is_in_memory) {
    fs::copy(scratch, folder, ignored);
    fs::remove_all(scratch, ignored);
  }
  fs::remove(folder + "/pkcs11.txt");  // it names the folder's path
  if (is_written) view.layout.add(Layout::Kind::own, database, folder);
}

// Where the Firefox on PATH looks for policies. Empty if there is none.
fs::path firefox_policies() {
  std::error_code ignored;
  const fs::path for_all = "/etc/firefox/policies/policies.json";
  for (const char* name : {"firefox-esr", "firefox"}) {
    const std::string program = find_on_path(name, environment_variable("PATH"));
    if (program.empty()) continue;
    const fs::path folder = Way(program).real.parent_path();
    const bool is_its_own =
        fs::exists(folder / "application.ini", ignored) && !fs::exists(for_all, ignored);
    return Way(is_its_own ? folder / "distribution/policies.json" : for_all).real;
  }
  return {};
}

std::string policies_that_trust(const fs::path& present, const std::string& authority) {
  const auto text = read_file(present, kMiB);
  try {
    auto policies = nlohmann::json::parse(text ? *text : "{}");
    policies["policies"]["Certificates"]["Install"].push_back(authority);
    return policies.dump();
  } catch (const nlohmann::json::exception&) {
    return text ? policies_that_trust({}, authority) : "{}";  // Firefox would ignore it too
  }
}

}  // namespace

void make_browsers_trust(FileView& view, VariableChanges& variables) {
  const std::string authority = view.folder().path() + "/ca.pem";
  make_chromium_trust(view, authority);
  variables["PLAYWRIGHT_FIREFOX_POLICIES_JSON"] =
      view.folder().write("/firefox.json", policies_that_trust({}, authority));
  if (const fs::path policies = firefox_policies();
      !policies.empty() && !view.is_opened(policies)) {
    view.layout.make_room_for(policies);
    view.stand_in(policies, policies_that_trust(policies, authority));
  }
}

}  // namespace exec_server::client
