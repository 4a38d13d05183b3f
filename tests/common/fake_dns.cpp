#include "tests/common/fake_dns.h"

#include "support/text.h"

namespace exec_server::test {

void FakeDns::map(const std::string& name, const std::vector<std::string>& addresses) {
  std::string lines;
  for (const std::string& address : addresses) {
    lines.append(address).append("\n");
  }
  names_.write(name, lines);
}

void FakeDns::stall(const std::string& name) { names_.write(name, "stall\n"); }

std::vector<std::string> FakeDns::lookups() const {
  const std::string log = names_.read(".lookups");
  const std::vector<std::string_view> names = split_list(log, '\n');
  return {names.begin(), names.end()};
}

void FakeDns::wait_for_lookup(const std::string& name) const {
  wait_until("a look-up of " + name, [&] {
    const std::vector<std::string> names = lookups();
    return std::find(names.begin(), names.end(), name) != names.end();
  });
}

ProcessOptions FakeDns::applied_to(ProcessOptions options) const {
  options.environment["LD_PRELOAD"].insert(0, FAKE_DNS_LIBRARY);
  options.environment.emplace("FAKE_DNS_FOLDER", names_.path());
  return options;
}

}  // namespace exec_server::test
