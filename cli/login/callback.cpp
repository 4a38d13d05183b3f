#include "cli/login/callback.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>

#include "net/http_connection.h"
#include "protocol/request.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::oauth {

class Callback::Visit final : HttpConnection::Handler {
 public:
  Visit(Callback& owner, UniqueFd socket)
      : owner_(owner),
        http_(owner.loop_, std::make_unique<Wire>(owner.loop_, std::move(socket)), *this) {}

 private:
  void on_head(const IncomingRequest& request) override {
    is_awaited_ = request.path() == "/callback" && owner_.take(request.target);
    respond(is_awaited_ ? 200 : 400, is_awaited_
                                         ? "You can close this page, and go back to the terminal.\n"
                                         : "This is not the login that exec-server waits for.\n");
  }
  void on_body(std::size_t /*size_so_far*/) override {}
  void on_request(IncomingRequest& /*request*/) override {}
  void on_malformed(const MalformedRequest& refusal) override {
    respond(refusal.status, refusal.message);
  }
  void on_sent() override {
    if (is_awaited_ && http_.unsent() == 0) owner_.loop_.stop();
  }
  void on_closed() override {
    if (is_awaited_) owner_.loop_.stop();
    owner_.visits_.remove_if([this](const Visit& visit) { return &visit == this; });
  }

  void respond(int status, std::string_view text) {
    http_.close_when_idle();
    http_.respond(status, {{"content-type", "text/plain"}, {"cache-control", "no-store"}},
                  Buffer(text));
  }

  Callback& owner_;
  HttpConnection http_;
  bool is_awaited_ = false;
};

Callback::Callback(std::uint16_t port)
    : listener_(loop_, TcpEndpoint{{.bytes = {127, 0, 0, 1}}, port},
                [this](UniqueFd socket, bool is_last_resort) {
                  constexpr std::size_t kMostVisits = 100;
                  if (!is_last_resort && visits_.size() < kMostVisits)
                    visits_.emplace_back(*this, std::move(socket));
                }) {}

Callback::~Callback() = default;

std::string Callback::uri() const {
  return fmt::format("http://127.0.0.1:{}/callback", listener_.port());
}

bool Callback::take(std::string_view address) {
  address = address.substr(0, address.find('#'));
  Parameters parameters;
  for (const std::string_view pair : split_list(address.substr(address.find('?') + 1), '&')) {
    const std::size_t end = pair.find('=');
    if (end != std::string_view::npos)
      parameters.emplace(form_decode(pair.substr(0, end)), form_decode(pair.substr(end + 1)));
  }
  if (result_ || parameters["state"] != state_) return false;
  result_ = std::move(parameters);
  return true;
}

void Callback::read_pasted() {
  std::array<char, 4 * kKiB> piece{};
  const ssize_t count = ::read(STDIN_FILENO, piece.data(), piece.size());
  pasted_ += count > 0 ? std::string_view(piece.data(), static_cast<std::size_t>(count)) : "\n";
  for (std::size_t end = 0; (end = pasted_.find('\n')) != std::string::npos;
       pasted_.erase(0, end + 1)) {
    const std::string_view line = trim(std::string_view(pasted_).substr(0, end));
    if (take(line)) return loop_.stop();
    if (!line.empty())
      fmt::print(stderr, "That is not this login's address. Paste all of it, from {} on.\n", uri());
  }
  if (count > 0 && pasted_.size() < kMaxUrlSize) input_->wait();
}

Callback::Parameters Callback::wait(const std::string& state) {
  state_ = state;
  // In the background, reading the terminal would stop us.
  if (::isatty(STDIN_FILENO) == 0 || ::tcgetpgrp(STDIN_FILENO) == ::getpgrp())
    input_.emplace(loop_, STDIN_FILENO, [this] { read_pasted(); }).wait();
  Timer give_up(loop_, [this] { loop_.stop(); });
  give_up.start(std::chrono::minutes(10));
  loop_.run();
  if (!result_) throw ConfigError("the browser did not come back within 10 minutes");
  return *result_;
}

void open_in_browser(const std::string& url) {
  // It is a list, in which %s stands for the address.
  const std::string chosen = environment_variable("BROWSER");
  for (const std::string_view command :
       split_list(chosen.empty() ? "xdg-open" : std::string_view(chosen), ':')) {
    std::vector<std::string> words;
    for (const std::string_view word : ::access(std::string(command).c_str(), X_OK) == 0
                                           ? std::vector{command}
                                           : split_list(command, ' ')) {
      words.push_back(replace_all(word, "%s", url));
    }
    if (command.find("%s") == std::string_view::npos) words.push_back(url);
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
    }
    pid_t pid = 0;
    const int error =
        ::posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return;
  }
}

}  // namespace exec_server::oauth
