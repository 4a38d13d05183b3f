#include "sandbox/sandbox.h"

#include <sched.h>
#include <sys/wait.h>

#include <algorithm>

#include "sandbox/process/init.h"
#include "sandbox/process/namespaces.h"

namespace exec_server::client {
namespace {

// Such a shell takes the terminal, and fails at its exit if the process group that it started in
// has no number in the sandbox. bash, zsh and fish cope with that.
bool is_interactive_almquist_shell(const std::vector<std::string>& command) {
  const std::string name = command[0].substr(command[0].rfind('/') + 1);
  const auto is_start_option = [](const std::string& word) { return word == "-i" || word == "-l"; };
  return (name == "sh" || name == "dash" || name == "ash") &&
         std::all_of(command.begin() + 1, command.end(), is_start_option) &&
         ::tcgetpgrp(STDIN_FILENO) == ::getpgrp() && ::isatty(STDERR_FILENO) == 1;
}

}  // namespace

Sandbox::Sandbox(std::vector<std::string> command, bool is_isolated) {
  InitSettings settings{.command = std::move(command), .is_isolated = is_isolated};
  settings.takes_terminal = is_isolated && is_interactive_almquist_shell(settings.command);
  std::tie(requests_, settings.requests) = ControlChannel::make_pair();
  std::tie(events_, settings.events) = ControlChannel::make_pair();

  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &settings.callers_mask);
  init_ = fork_into(is_isolated ? CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET : 0);
  if (init_ == 0) {
    requests_.close();
    events_.close();
    become_init(std::move(settings));
  }
  ::sigprocmask(SIG_SETMASK, &settings.callers_mask, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // ignoring it would throw our children's statuses away
  if (!is_isolated) return;
  try {
    keep_ids_in("/proc/" + std::to_string(init_));
  } catch (const ConfigError&) {
    end();
    throw;
  }
  // The init works on this while we start the server.
  requests_.send({.kind = ControlMessage::Kind::make_network});
}

Sandbox::~Sandbox() { end(); }

void Sandbox::end() {
  requests_.close();
  if (const pid_t init = std::exchange(init_, 0)) TEMP_FAILURE_RETRY(::waitpid(init, nullptr, 0));
}

Result<UniqueFd, int> Sandbox::make_socket(NetworkSide side, int domain, int type) {
  using Kind = ControlMessage::Kind;
  requests_.send(
      {side == NetworkSide::inside ? Kind::inside_socket : Kind::gateway_socket, domain, type});
  auto reply = requests_.receive();
  if (!reply) return ENETDOWN;
  if (reply->kind == Kind::failed) throw ConfigError(reply->text);
  if (reply->descriptor) return std::move(reply->descriptor);
  return reply->number != 0 ? reply->number : EMFILE;
}

bool Sandbox::catches_all_ports() {
  requests_.send({ControlMessage::Kind::ask_of_ports});
  const auto reply = requests_.receive();
  if (reply && reply->kind == ControlMessage::Kind::failed) throw ConfigError(reply->text);
  return reply && reply->number == 1;
}

void Sandbox::withhold(int descriptor) {
  requests_.send({ControlMessage::Kind::withhold, descriptor});
}

void Sandbox::prepare(const std::string& folder, const std::vector<ViewEntry>& view,
                      const std::vector<FileCover>& covers, const VariableChanges& variables) {
  using Kind = ControlMessage::Kind;
  requests_.send({.kind = Kind::own_folder, .text = folder});
  for (const auto& [kind, path, source] : view) {
    requests_.send(
        {.kind = Kind::view_entry, .number = static_cast<int>(kind), .text = path + '\0' + source});
  }
  for (const FileCover& file : covers) {
    requests_.send({.kind = Kind::cover, .text = file.target + '\0' + file.source});
  }
  for (const auto& [name, value] : variables) {
    requests_.send(value ? ControlMessage{.kind = Kind::set_variable, .text = name + '=' + *value}
                         : ControlMessage{.kind = Kind::unset_variable, .text = name});
  }
  ask({Kind::prepare});
}

void Sandbox::cover_sockets(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    requests_.send({.kind = ControlMessage::Kind::cover_socket, .text = path});
  }
}

void Sandbox::start() { ask({ControlMessage::Kind::start}); }

void Sandbox::pass_on(int signal, bool is_from_terminal) {
  requests_.send({ControlMessage::Kind::signal, signal, is_from_terminal ? 1 : 0});
}

void Sandbox::catch_up() {
  requests_.send({ControlMessage::Kind::catch_up});
  requests_.receive();
}

void Sandbox::ask(const ControlMessage& request) {
  requests_.send(request);
  const auto reply = requests_.receive();
  if (!reply) throw ConfigError("the sandbox's first process was killed");
  if (reply->kind == ControlMessage::Kind::failed) throw ConfigError(reply->text);
}

}  // namespace exec_server::client
