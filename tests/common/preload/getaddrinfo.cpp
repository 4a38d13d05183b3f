// The child's half of FakeDns. The folder that FAKE_DNS_FOLDER names has a file for each host,
// with its addresses or the word "stall".

#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace {

std::vector<std::string> await_addresses(const std::string& path) {
  while (true) {
    std::ifstream file(path);
    std::vector<std::string> words(std::istream_iterator<std::string>{file}, {});
    if (words.empty() || words.front() != "stall") return words;
    ::usleep(5000);
  }
}

}  // namespace

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** result) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  numeric.ai_flags = (numeric.ai_flags | AI_NUMERICHOST) & ~AI_ADDRCONFIG;
  const int as_literal = real(name, service, &numeric, result);
  if (as_literal == 0 || name == nullptr) return as_literal;

  std::string host = name;
  if (host.ends_with('.')) host.pop_back();
  if (host == "localhost") return real("127.0.0.1", service, &numeric, result);
  const char* folder = std::getenv("FAKE_DNS_FOLDER");
  if (folder == nullptr) return EAI_NONAME;
  std::ofstream(std::string(folder) + "/.lookups", std::ios::app) << host + "\n";

  // glibc frees a list node by node, so lists can be joined.
  *result = nullptr;
  addrinfo** tail = result;
  for (const std::string& address : await_addresses(std::string(folder) + "/" + host)) {
    if (real(address.c_str(), service, &numeric, tail) != 0) continue;
    while (*tail != nullptr) {
      tail = &(*tail)->ai_next;
    }
  }
  return *result != nullptr ? 0 : EAI_NONAME;
}
