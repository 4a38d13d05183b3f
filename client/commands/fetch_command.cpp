#include <fmt/core.h>

#include <csignal>
#include <list>

#include "client/commands/commands.h"
#include "client/commands/fetch_output.h"
#include "client/commands/fetch_request.h"
#include "client/commands/progress_bar.h"
#include "client/session/client_session.h"
#include "net/http_request_parser.h"
#include "net/signal_watch.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// A reader such as `grep -q` may leave with the last byte, just before the stream's end arrives.
constexpr auto kReaderGrace = std::chrono::milliseconds(200);

std::string format_head(const ResponseHead& head) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", head.status, reason_phrase(head.status));
  for (const auto& header : head.headers) {
    text += fmt::format("{}: {}\r\n", header.name, header.value);
  }
  return text + "\r\n";
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// One run of the command. However it ends, the connection closes, which cancels the fetch.
class FetchCommand final : CallObserver {
 public:
  FetchCommand(const FetchOptions& options, ServerTarget target)
      : options_(options),
        session_(loop_, std::move(target)),
        reader_gone_(loop_, [this] { check(output_.failure(EPIPE)); }) {}

  std::optional<FetchFailure> run() {
    // The server goes first, because it says how much of a body is worth reading.
    session_.connect([this](const std::optional<Error>& error) {
      if (error) return on_end(error);
      if (call_ == 0) start();
    });
    loop_.run();
    progress_.reset();
    return failure_;
  }

 private:
  void start() {
    auto request = make_request(options_, session_.server().max_body_size());
    if (!request) return finish(request.error());
    if (!check(output_.open(options_.output))) return;
    if (output_.is_provisional()) {
      clean_up_on_signals();
    } else {
      output_.watch_reader(loop_, [this] { reader_gone_.start(kReaderGrace); });
    }
    call_ = session_.start(std::move(*request), Delivery::streamed, *this);
  }

  // Otherwise signals keep their default, which works even while a write to a pipe is blocked.
  void clean_up_on_signals() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      if (is_ignored(signal)) continue;
      signals_.emplace_back(loop_, std::initializer_list<int>{signal}, [this](int received) {
        progress_.reset();
        output_.discard();
        std::signal(received, SIG_DFL);
        std::raise(received);
      });
    }
  }

  void on_reply(Reply reply) override {
    const ResponseHead& head = reply.head;
    has_head_ = true;
    if ((options_.includes_head || options_.is_head_only) &&
        !check(output_.write(format_head(head)))) {
      return;
    }
    if (options_.fails_on_status && head.status >= 400) {
      return finish(FetchFailure{FetchStatus::http_error,
                                 fmt::format("the origin answered with status {}", head.status)});
    }
    if (options_.is_head_only) return on_end(std::nullopt);
    if (!output_.is_stdout() && !options_.is_silent && !options_.hides_progress &&
        ::isatty(STDERR_FILENO) == 1) {
      const std::string* length = find_header(head.headers, "content-length");
      progress_.emplace(loop_, length != nullptr ? parse_unsigned(*length) : std::nullopt);
    }
  }

  void on_data(Buffer bytes) override {
    if (!check(output_.write(bytes.view()))) return;
    if (progress_) progress_->advance(bytes.size());
    session_.consumed(call_, bytes.size());
  }

  void on_end(std::optional<Error> error) override {
    if (error && error->kind() == ErrorKind::truncated && !has_head_) {
      return finish(FetchFailure{FetchStatus::empty_reply, error->what()});
    }
    if (error) return finish(FetchFailure::from(*error));
    if (check(output_.commit())) finish(std::nullopt);
  }

  bool check(const std::optional<exec_server::Error>& write_error) {
    if (write_error) finish(FetchFailure{FetchStatus::write_error, write_error->message});
    return !write_error;
  }

  void finish(std::optional<FetchFailure> failure) {
    if (std::exchange(has_finished_, true)) return;
    failure_ = std::move(failure);
    session_.cancel(call_);
    session_.close([this] { loop_.stop(); });
  }

  const FetchOptions& options_;
  EventLoop loop_;
  ClientSession session_;
  FetchOutput output_;
  std::optional<ProgressBar> progress_;
  std::list<SignalWatch> signals_;
  Timer reader_gone_;
  CallId call_ = 0;
  std::optional<FetchFailure> failure_;
  bool has_head_ = false;
  bool has_finished_ = false;
};

std::optional<FetchFailure> fetch_as_told(const FetchOptions& options) {
  if (options.url.empty()) return FetchFailure{FetchStatus::usage, "no URL is given; see --help"};
  try {
    ServerTarget target = target_from_flags(options.server);
    if (const auto limit = as_timeout(options.max_time)) {
      target.connect_timeout = std::min(target.connect_timeout, bounded(*limit));
    }
    return FetchCommand(options, std::move(target)).run();
  } catch (const Error& error) {
    return FetchFailure::from(error);
  }
}

}  // namespace

int run_fetch_command(std::vector<std::string> arguments) {
  FetchOptions options;
  Flags flags("exec-server fetch", "Fetches a URL through an exec-server, with curl's habits.",
              "The exit status is curl's, or 120 if the server's policy denies the request, 121 if "
              "the server\ncannot be reached or is lost, and 122 for any other failure.");
  options.add_flags(flags);
  if (const auto status = flags.parse(std::move(arguments))) return *status;

  std::signal(SIGPIPE, SIG_IGN);
  const auto failure = fetch_as_told(options);
  if (!failure) return 0;
  // Like curl, --silent does not hide a mistake on the command line.
  if (!options.is_silent || options.shows_errors || failure->status == FetchStatus::usage) {
    print_error("fetch", failure->message);
  }
  return static_cast<int>(failure->status);
}

}  // namespace exec_server::client
