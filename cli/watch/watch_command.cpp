#include <fmt/core.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <list>
#include <set>

#include "cli/client/target_flags.h"
#include "cli/server/commands.h"
#include "cli/watch/screen.h"
#include "exec_server/operator/address.h"
#include "net/fd_watch.h"
#include "net/line_connection.h"
#include "net/signal_watch.h"

namespace exec_server {
namespace {

// Has the terminal give each key at once, for as long as it lives.
class SingleKeys {
 public:
  SingleKeys() : is_terminal_(::tcgetattr(STDIN_FILENO, &before_) == 0) { take(); }
  SingleKeys(const SingleKeys&) = delete;
  ~SingleKeys() {
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
  }

  bool is_terminal() const { return is_terminal_; }
  void take() const {
    termios settings = before_;
    settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    settings.c_cc[VMIN] = settings.c_cc[VTIME] = 0;
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &settings);
  }

 private:
  termios before_{};
  bool is_terminal_;
};

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 20 ? size.ws_col : 200;
}

class Watch {
 public:
  explicit Watch(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  int run() {
    for (const std::string& path : paths_) {
      if (const auto error = join(path)) throw ConfigError(error->message);
    }
    screen_.say(keys_.is_terminal()
                    ? "Watching. Press d for what was denied, t for totals, or q to leave."
                    : "Watching. Questions are denied, since the input is not a terminal.");
    if (paths_.empty()) look_for_servers();
    if (keys_.is_terminal()) input_.emplace(loop_, STDIN_FILENO, [this] { read_keys(); }).wait();
    loop_.run();
    return 0;
  }

 private:
  void look_for_servers() {
    const std::vector<std::string> names = operator_names();
    for (const std::string& name : names) {
      if (!is_listed(tried_, name)) join(name);
    }
    tried_ = names;
    search_.start(std::chrono::milliseconds(100));
  }

  std::optional<Error> join(const std::string& name) {
    auto socket = connect_as_operator(name);
    if (!socket) return socket.error();
    const WatchScreen::ServerId id = ++last_id_;
    const auto on_line = [this, id](std::string_view line) {
      if (const auto message = reader_.parse_copy(line)) screen_.take_message(id, **message);
    };
    const auto on_closed = [this, id] {
      screen_.forget(id);
      if (!paths_.empty() && servers_.size() == 1) loop_.stop();
      servers_.erase(id);
    };
    servers_.try_emplace(id, loop_, std::move(*socket), 16 * kMiB, on_line, on_closed);
    call(id, "watch", fmt::format(R"({{"answers":{}}})", keys_.is_terminal()));
    return std::nullopt;
  }

  void call(WatchScreen::ServerId id, std::string_view method, std::string_view params) {
    if (const auto server = servers_.find(id); server != servers_.end()) {
      server->second.send(fmt::format(
          R"({{"jsonrpc":"2.0","id":1,"method":"operator/{}","params":{}}})", method, params));
    }
  }

  void read_keys() {
    std::array<char, 256> keys{};
    const ssize_t count = ::read(STDIN_FILENO, keys.data(), keys.size());
    // Several at once are a paste, or the escape sequence of another key.
    if (count == 1 && keys[0] == 'q') return loop_.stop();
    if (count == 1) screen_.take_key(keys[0]);
    ::isatty(STDIN_FILENO) != 0 ? input_->wait() : loop_.stop();
  }

  std::vector<std::string> paths_;
  EventLoop loop_;
  SingleKeys keys_;
  JsonReader reader_;
  WatchScreen screen_{
      {[this](std::string_view text) {
         if (write_all(STDOUT_FILENO, text) != 0) loop_.stop();
       },
       [this](WatchScreen::ServerId server, std::uint64_t id, std::string_view answer) {
         call(server, "answer", fmt::format(R"({{"id":{},"answer":"{}"}})", id, answer));
       },
       terminal_width},
      keys_.is_terminal()};
  std::map<WatchScreen::ServerId, LineConnection> servers_;
  WatchScreen::ServerId last_id_ = 0;
  std::vector<std::string> tried_;
  Timer search_{loop_, [this] { look_for_servers(); }};
  SignalWatch signals_{loop_, {SIGINT, SIGTERM, SIGHUP, SIGCONT}, [this](int signal) {
                         signal == SIGCONT ? keys_.take() : loop_.stop();
                       }};
  std::optional<FdWatch> input_;
};

}  // namespace

int run_watch_command(std::vector<std::string> arguments) {
  Flags flags(
      "exec-server watch",
      "Shows the requests of your servers and runs as they happen, and lets you answer their "
      "questions and grant what they have denied.");
  std::vector<std::string> paths;
  flags.list("--operator-socket", "PATH", paths,
             "Watch the server that was given this socket, in place of all of yours; can repeat");
  if (const auto status = flags.parse(std::move(arguments))) return *status;
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return Watch(std::move(paths)).run();
  } catch (const ConfigError& error) {
    client::print_error("watch", error.what());
    return 1;
  }
}

}  // namespace exec_server
