#include "cli/client/run_wiring.h"

#include <fmt/ranges.h>
#include <netdb.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cli/server/server_flags.h"
#include "http_runner/policy/address_class.h"
#include "http_runner/policy/file/policy_file.h"
#include "http_runner/policy/outline.h"
#include "http_runner/secrets/secret_command.h"
#include "presets/presets.h"
#include "sandbox/environment.h"
#include "sandbox/system_call.h"
#include "sandbox/view/project.h"
#include "sandbox/view/state.h"

namespace exec_server::client {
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

// For a pipe that we have used up, and for a preset, which is slow to make.
std::string copy_for_server(const std::string& text) {
  const int copy = must(::memfd_create("policy", MFD_CLOEXEC), "keep the policy's text");
  errno = write_all(copy, text);
  must(errno == 0 ? 0 : -1, "keep the policy's text");
  return fmt::format("/proc/{}/fd/{}", ::getpid(), copy);
}

void remove_flag(std::vector<std::string>& arguments, const std::string& name) {
  for (auto word = arguments.begin(); word != arguments.end();) {
    const bool has_next_word = *word == name && word + 1 != arguments.end();
    word = has_next_word || word->starts_with(name + '=')
               ? arguments.erase(word, word + (has_next_word ? 2 : 1))
               : word + 1;
  }
}

void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

// With a linked work tree, the repository lies outside the project.
UntrustedPlaces places_of(const RunOptions& options, const std::filesystem::path& project,
                          const std::vector<std::string>& more) {
  std::vector<std::string> paths = usual_sandbox_writes();
  append(paths, options.grants.write);
  append(paths, more);
  const auto repository =
      project.empty() ? std::nullopt : repository_at(project, project, Git(UntrustedPlaces(paths)));
  if (repository && !lies_in(repository->common, project)) paths.push_back(repository->common);
  return UntrustedPlaces(paths);
}

// Returns the policy's outline. `arguments` then name its parts as we have read them.
policy::Outline read_policies(RunOptions& options, policy::PolicyOptions& policy, FilePlan& plan) {
  std::vector<std::string>& arguments = options.server.arguments;
  remove_flag(arguments, "--policy");
  remove_flag(arguments, "--preset");
  std::vector<policy::PolicyText> texts;
  for (const std::string& file : policy.files) {
    texts.push_back({file, policy::read_policy_text(file)});
    arguments.push_back("--policy=" +
                        (is_read_once(file) ? copy_for_server(texts.back().text) : file));
  }
  policy::Outline outline = policy::outline_of(texts, policy);
  plan.places = places_of(options, plan.project, outline.sandbox.write);
  for (const std::filesystem::path& place : plan.places.paths()) {
    policy.sandbox_writes.push_back(place);
    if (!options.has_no_isolation) arguments.push_back("--sandbox-writes=" + place.native());
  }
  resolve_presets(policy);
  for (const policy::PolicyText& preset : policy.presets) {
    arguments.push_back("--policy=" + copy_for_server(preset.text));
  }
  return policy.presets.empty() ? outline : policy::outline_of(texts, policy);
}

GuardedFiles guarded_files(const ServerOptions& server, const policy::Outline& outline,
                           const UntrustedPlaces& places) {
  GuardedFiles files{.kept = server.policy.files,
                     .logs = server.recording.replay_paths,
                     .secrets = outline.secret_files};
  append(files.secrets, {server.auth.token_file, server.auth.shared_secret_file, server.tls_key});
  append(files.kept, server.ca_files);
  for (const SecretSource& source : outline.commands) {
    files.kept.push_back(find_program(source, places));
    append(files.kept, argument_files(source));
  }
  const std::string& recording = server.recording.record_path;
  append(files.logs, {server.audit.path, recording});
  // With --record-overwrite or --record-stable, the entries go here first.
  if (!recording.empty()) files.logs.push_back(Way(recording).real += ".partial");
  return files;
}

void add_server_defaults(RunOptions& options, const ServerOptions& server) {
  std::vector<std::string>& arguments = options.server.arguments;
  if (!options.learn_path.empty() && server.policy.has_rules() && !server.policy.is_report_only) {
    arguments.emplace_back("--report-only");
  }
  if (!options.label.empty()) arguments.push_back("--label-of-run=" + options.label);
  // Tests that fail or are cut short must not cost the old recording.
  if (server.recording.overwrites) arguments.emplace_back("--record-confirm");
  // The server gets the presets as files, which have no place for these.
  if (server.recording.is_in_use() || !options.cassette_folder.empty()) {
    const presets::Matching matching = presets::matching_of(server.policy.preset_names);
    for (const std::string& what : matching.ignored) {
      arguments.push_back("--match-ignore=" + what);
    }
    for (const std::string& mask : matching.masks) {
      arguments.push_back("--match-mask=" + mask);
    }
  }
  // The command's own stderr is what the user came for.
  const auto sets_log_level = [](const std::string& word) {
    return word.starts_with("--log-level");
  };
  if (std::ranges::none_of(arguments, sets_log_level)) arguments.emplace_back("--log-level=warn");
}

void add_cassettes(RunOptions& options, const FilePlan& plan, recording::RecordingOptions& tape) {
  const Way way(options.cassette_folder);
  if (plan.is_confined && plan.places.leads_astray(way)) {
    throw ConfigError(fmt::format(
        "--cassettes {} leads through a link that a sandbox could have made; give the real path",
        printable(options.cassette_folder)));
  }
  std::error_code error;
  std::filesystem::create_directories(way.real, error);
  if (error) {
    throw ConfigError(fmt::format("cannot make the folder {}: {}",
                                  printable(options.cassette_folder), error.message()));
  }
  tape.cassette_folder = way.real;
  tape.is_replay_only = options.is_replay_only;
  append(options.server.arguments,
         {"--cassettes-of-run=" + tape.cassette_folder, "--record-confirm"});
  if (tape.is_replay_only) options.server.arguments.emplace_back("--cassettes-replay-only");
}

Tunnels tunnels_under(const RunOptions& options, const policy::Outline& outline, bool has_rules) {
  if (outline.may_allow_tunnel || !options.ports.forwarded.empty()) return Tunnels::any;
  // A server inside can have a publicly signed certificate for such a name.
  if (own_host_name().find('.') != std::string::npos) return Tunnels::any;
  if (!has_rules && !options.cassette_folder.empty()) return Tunnels::only_other_protocols;
  return options.has_no_isolation ? Tunnels::any : Tunnels::none;
}

void add_private_server(RunOptions& options, ServerOptions& server, RunFacts& facts) {
  for (const char* name : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"}) {
    if (server.audit.path != name) continue;
    throw ConfigError("stdout belongs to the command, so give --audit-log a file or /dev/stderr");
  }
  FilePlan& plan = facts.files;
  const policy::Outline outline = read_policies(options, server.policy, plan);
  add_server_defaults(options, server);
  if ((server.recording.has_files() || !options.cassette_folder.empty()) &&
      !server.policy.has_rules() && options.learn_path.empty())
    plan.is_confined = false;
  if (!options.cassette_folder.empty()) add_cassettes(options, plan, server.recording);
  facts.tunnels = tunnels_under(options, outline, server.policy.has_rules());
  facts.records = !server.recording.record_path.empty();
  plan.grants.add(outline.sandbox);
  plan.guarded = guarded_files(server, outline, plan.places);
  for (const auto& [variable, text] : outline.placeholders) {
    facts.placeholders.emplace_back(variable, text);
  }
  facts.is_private_name = [is_offline = server.recording.is_offline()](const std::string& name) {
    return !is_offline && has_special_address(name);
  };
}

}  // namespace

std::optional<RunFacts> gather_run_facts(RunOptions& options) {
  RunFacts facts{{.is_confined = !options.is_unconfined && !options.has_no_isolation,
                  .program = options.command.front(),
                  .project = project_around(std::filesystem::current_path(), real_home()),
                  .grants = options.grants}};
  FilePlan& plan = facts.files;
  plan.places = places_of(options, plan.project, {});
  // Before the policy is read, since that may be one of the files.
  if (const auto lines = undo_earlier_changes(plan.project, Git(plan.places)); !lines.empty()) {
    throw ConfigError(fmt::format(
        "an earlier run here was killed, and guarded files have changed since it began:\n{}\n"
        "The command has not been run.",
        fmt::join(lines, "\n")));
  }
  if (options.server.remote.url.empty()) {
    ServerOptions server;
    Flags flags("exec-server run", "");
    add_server_flags(flags, server);
    if (flags.parse(options.server.arguments)) return std::nullopt;
    add_private_server(options, server, facts);
  }
  plan.guarded.secrets.push_back(options.server.remote.token_file);
  plan.guarded.logs.push_back(options.learn_path);
  return facts;
}

}  // namespace exec_server::client
