#include "cli/client/server_choice.h"

#include <fmt/core.h>

#include <filesystem>

namespace exec_server::client {
namespace {

[[noreturn]] void refuse_choice(const std::string& message) {
  throw Error(ErrorKind::configuration, message, false);
}

// By its real name where it still has one, so that a list of processes shows that.
std::string own_program() {
  std::error_code error;
  const auto path = std::filesystem::canonical("/proc/self/exe", error);
  return error ? "/proc/self/exe" : path.string();
}

}  // namespace

void ServerChoice::add_flags(Flags& flags) {
  add_target_flags(flags, remote, "Use this server (default: start a private one)");
  flags.pass_on_rest(arguments);
}

ChosenServer::ChosenServer(const ServerChoice& choice) {
  if (!choice.remote.url.empty()) {
    if (!choice.arguments.empty()) {
      const std::string& word = choice.arguments.front();
      refuse_choice(fmt::format(
          "`{}` cannot be used with --server: flags such as --allow are for a private server",
          printable(word.substr(0, word.find('=')))));
    }
    target_ = ServerTarget::from(choice.remote);
    return;
  }
  if (!choice.remote.token_file.empty() || !choice.remote.ca_file.empty()) {
    refuse_choice("--token-file and --server-ca-file need --server");
  }
  PrivateServerOptions options{own_program(), choice.arguments};
  options.arguments.insert(options.arguments.begin(), "--allow-upgrade");
  try {
    process_.emplace().start(options, true);
  } catch (const Error&) {
    if (process_->stop() == kUsageStatus)
      refuse_choice("the flags for the private server are wrong; see --help");
    throw;
  }
  target_ = ServerTarget::from({.url = process_->url()});
  target_.token.clear();  // $EXEC_SERVER_TOKEN is another server's
}

void ChosenServer::signal(int signal) const {
  if (process_) process_->signal(signal);
}

void ChosenServer::watch(EventLoop& loop, std::function<void()> on_gone) {
  if (process_) watch_.emplace(loop, process_->channel(), std::move(on_gone)).wait();
}

int ChosenServer::stop() {
  watch_.reset();
  return process_ ? process_->stop() : 0;
}

}  // namespace exec_server::client
