#include "cli/client/run_wiring.h"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cli/client/run_command.h"
#include "cli/server/server_flags.h"
#include "http_runner/policy/address_class.h"
#include "http_runner/policy/outline.h"
#include "sandbox/system_call.h"

namespace exec_server {
namespace {

bool has_special_address(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const auto address = IpAddress::from_sockaddr(*entry->ai_addr);
    if (address && policy::classify(*address) != policy::AddressClass::special) return false;
  }
  return true;
}

// We have used up a pipe such as `--policy <(...)`, so the server reads our copy of its text.
void hand_policy_on(const std::string& text, std::vector<std::string>& arguments) {
  const int copy = client::must(::memfd_create("policy", MFD_CLOEXEC), "keep the policy's text");
  errno = write_all(copy, text);
  client::must(errno == 0 ? 0 : -1, "keep the policy's text");
  const std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), copy);
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (word->starts_with("--policy=")) *word = "--policy=" + path;
    if (*word == "--policy" && word + 1 != arguments.end()) *++word = path;
  }
}

std::optional<client::PrivateServerFacts> inspect_server_flags(std::vector<std::string>& arguments,
                                                               bool is_learning) {
  ServerOptions options;
  Flags flags("exec-server run", "");
  add_server_flags(flags, options);
  if (flags.parse(arguments)) return std::nullopt;
  for (const char* name : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"}) {
    if (options.audit.path != name) continue;
    throw ConfigError("stdout belongs to the command, so give --audit-log a file or /dev/stderr");
  }
  const policy::Outline outline = policy::outline_of(options.policy);

  client::PrivateServerFacts facts;
  for (const auto& [variable, text] : outline.placeholders) {
    facts.placeholders.emplace_back(variable, text);
  }
  facts.files.secrets = outline.secret_files;
  facts.files.secrets.insert(
      facts.files.secrets.end(),
      {options.auth.token_file, options.auth.shared_secret_file, options.tls_key});
  facts.files.kept = {options.policy.file, options.audit.path, options.recording.record_path};
  for (const auto& paths : {outline.programs, options.recording.replay_paths, options.ca_files}) {
    facts.files.kept.insert(facts.files.kept.end(), paths.begin(), paths.end());
  }
  // With --record-overwrite or --record-stable, the entries go here first.
  if (std::error_code ignored; !options.recording.record_path.empty()) {
    facts.files.kept.push_back(
        std::filesystem::weakly_canonical(options.recording.record_path, ignored) += ".partial");
  }
  facts.is_private_name = [is_offline = options.recording.is_offline()](const std::string& name) {
    return !is_offline && has_special_address(name);
  };

  const bool has_file = !options.policy.file.empty();
  if (has_file && !std::filesystem::is_regular_file(options.policy.file)) {
    hand_policy_on(outline.text, arguments);
  }
  if (is_learning && (has_file || !options.policy.allowed_hosts.empty()) &&
      !options.policy.is_report_only) {
    arguments.emplace_back("--report-only");
  }
  // Tests that fail or are cut short must not cost the old recording.
  if (options.recording.overwrites) arguments.emplace_back("--record-confirm");
  // The command's own stderr is what the user came for.
  const auto sets_log_level = [](const std::string& word) {
    return word.starts_with("--log-level");
  };
  if (std::none_of(arguments.begin(), arguments.end(), sets_log_level)) {
    arguments.emplace_back("--log-level=warn");
  }
  return facts;
}

}  // namespace

int run_run_command(std::vector<std::string> arguments) {
  return client::run_in_sandbox(std::move(arguments), inspect_server_flags);
}

}  // namespace exec_server
