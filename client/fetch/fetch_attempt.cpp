#include "client/fetch/fetch_attempt.h"

#include <fmt/core.h>

#include <csignal>
#include <list>

#include "client/fetch/body_feeder.h"
#include "client/fetch/fetch_output.h"
#include "client/fetch/progress_bar.h"
#include "client/session/client_session.h"
#include "net/http_request_parser.h"
#include "net/signal_watch.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

// A reader such as `grep -q` may leave with the last byte, just before the stream's end arrives.
constexpr auto kReaderGrace = std::chrono::milliseconds(200);
// Of a body whose length is known.
constexpr std::size_t kReadAhead = 8 * kMiB;

bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void show_head(char direction, std::string_view head) {
  std::string text;
  for (const std::string_view line : split_list(head, '\n')) {
    text += fmt::format("{} {}\n", direction, printable(line, kMaxHeaderBytes));
  }
  write_all(STDERR_FILENO, text + direction + "\n");
}

void show_request(const Request& request) {
  const auto url = parse_url(request.url);
  if (!url) return;
  std::string head =
      fmt::format("{} {} HTTP/1.1\nhost: {}\n", request.method, url->target(), url->authority());
  for (const Header& header : request.headers) {
    head += fmt::format("{}: {}\n", header.name, header.value);
  }
  show_head('>', head);
}

// curl's choice.
bool is_transient(int status) {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

bool is_transient(const Error& error, const FetchOptions& options) {
  const ErrorKind kind = error.kind();
  if (kind == ErrorKind::connect || kind == ErrorKind::unavailable)
    return options.retries_refused_connections;
  return kind == ErrorKind::timeout || kind == ErrorKind::dns ||
         (!error.sent() && (kind == ErrorKind::overloaded || kind == ErrorKind::shutdown));
}

class FetchAttempt final : CallObserver {
 public:
  FetchAttempt(FetchJob& job, bool may_retry)
      : job_(job),
        options_(job.options),
        may_retry_(may_retry),
        session_(loop_, job.target),
        feeder_(loop_, job.body,
                [this](const Result<std::string, FetchFailure>& piece) { return send(piece); }),
        reader_gone_(loop_, [this] { check(output_.failure(EPIPE)); }) {}

  FetchOutcome run() {
    // The server goes first, because it says how much of a body fits in one message.
    session_.connect([this](const std::optional<Error>& error) {
      if (error) return on_end(error);
      if (call_ == 0) start();
    });
    loop_.run();
    progress_.reset();
    return std::move(outcome_);
  }

 private:
  void start() {
    FetchBody& body = job_.body;
    // Only a body in one message can follow a 307, only one in memory can be retried, and a pipe
    // gets a Content-Length only if its end has been seen.
    const std::size_t fitting = session_.server().max_body_size();
    const std::size_t ahead =
        options_.follows_redirects || options_.retries > 0 || !body.length() ? fitting : kReadAhead;
    body.rewind();
    if (auto failure = body.read_ahead(options_.upload_file.empty() || body.length() ? ahead : 0))
      return finish(std::move(failure));
    may_retry_ = may_retry_ && body.can_rewind();
    if (!check(output_.open(job_.output_path)) ||
        !check(header_output_.open(options_.header_output)))
      return;
    if (output_.is_provisional() || header_output_.is_provisional()) clean_up_on_signals();
    if (!output_.is_provisional())
      output_.watch_reader(loop_, [this] { reader_gone_.start(kReaderGrace); });
    if (options_.is_verbose) show_request(job_.request);

    Request request = job_.request;
    request.body = body.start();
    outcome_.bytes_sent = request.body.size();
    if (body.is_whole() && request.body.size() < fitting - fitting / 16) {
      call_ = session_.start(std::move(request), Delivery::streamed, *this);
      return;
    }
    call_ =
        session_.start(std::move(request), Delivery::streamed, *this, StreamedBody{body.length()});
    feeder_.resume();
  }

  bool send(const Result<std::string, FetchFailure>& piece) {
    if (!piece) finish(piece.error());
    if (has_finished_ || outcome_.status >= 300) return false;
    outcome_.bytes_sent += piece->size();
    const bool wants_more = session_.upload(call_, *piece);
    if (job_.body.has_ended()) session_.end_upload(call_);
    return wants_more && !job_.body.has_ended();
  }

  void on_writable() override { feeder_.resume(); }

  // Otherwise signals keep their default, which works even while a write to a pipe is blocked.
  void clean_up_on_signals() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      if (is_ignored(signal)) continue;
      signals_.emplace_back(loop_, std::initializer_list<int>{signal}, [this](int received) {
        progress_.reset();
        output_.discard();
        header_output_.discard();
        std::signal(received, SIG_DFL);
        std::raise(received);
      });
    }
  }

  void on_reply(Reply reply) override {
    const int status = outcome_.status = reply.head.status;
    outcome_.headers = std::move(reply.head.headers);
    outcome_.url = std::move(reply.url);
    outcome_.time_to_head = Clock::now() - started_;
    const std::string head =
        format_response_head(status, reply.head.status_text, outcome_.headers) + "\r\n";
    if (options_.is_verbose) show_head('<', head);
    if (status >= 400) {
      bad_status_ = {FetchStatus::http_error,
                     fmt::format("the origin answered with status {}", status)};
    }
    const bool fails = bad_status_ && (options_.fails_on_status || options_.fails_with_body);
    if (may_retry_ && (is_transient(status) || (fails && options_.retries_all_errors))) {
      const auto seconds = std::min<std::uint64_t>(number_in("retry-after").value_or(0), INT32_MAX);
      outcome_.retry_after = std::chrono::seconds(seconds);
      return finish(bad_status_);
    }
    if (!options_.header_output.empty() &&
        !(check(header_output_.write(head)) && check(header_output_.commit())))
      return;
    if ((options_.includes_head || options_.is_head_only) && !write(head)) return;
    if (bad_status_ && options_.fails_on_status) return finish(bad_status_);
    if (options_.is_head_only) return on_end(std::nullopt);
    if (!output_.is_stdout() && !options_.is_silent && !options_.hides_progress &&
        ::isatty(STDERR_FILENO) == 1) {
      progress_.emplace(loop_, number_in("content-length"));
    }
  }

  void on_data(Buffer bytes) override {
    if (!write(bytes.view())) return;
    outcome_.bytes_received += bytes.size();
    if (progress_) progress_->advance(bytes.size());
    session_.consumed(call_, bytes.size());
  }

  void on_end(std::optional<Error> error) override {
    if (has_finished_) return;
    if (!error) {
      if (check(output_.commit())) finish(options_.fails_with_body ? bad_status_ : std::nullopt);
      return;
    }
    if (may_retry_ && (options_.retries_all_errors || is_transient(*error, options_))) {
      outcome_.retry_after = bounded(error->retry_after().value_or(std::chrono::milliseconds(0)));
    }
    const bool is_empty = error->kind() == ErrorKind::truncated && outcome_.status == 0;
    finish(is_empty ? FetchFailure{FetchStatus::empty_reply, error->what()}
                    : FetchFailure::from(*error));
  }

  std::optional<std::uint64_t> number_in(std::string_view header) const {
    return parse_unsigned(header_value(outcome_.headers, header));
  }

  bool write(std::string_view bytes) {
    may_retry_ = may_retry_ && output_.is_provisional();  // a reader cannot be told to start again
    return check(output_.write(bytes));
  }

  bool check(const std::optional<exec_server::Error>& write_error) {
    if (write_error) finish(FetchFailure{FetchStatus::write_error, write_error->message});
    return !write_error;
  }

  void finish(std::optional<FetchFailure> failure) {
    if (std::exchange(has_finished_, true)) return;
    outcome_.failure = std::move(failure);
    outcome_.total_time = Clock::now() - started_;
    session_.cancel(call_);
    session_.close([this] { loop_.stop(); });
  }

  FetchJob& job_;
  const FetchOptions& options_;
  bool may_retry_;
  TimePoint started_ = Clock::now();
  EventLoop loop_;
  ClientSession session_;
  BodyFeeder feeder_;
  FetchOutput output_;
  FetchOutput header_output_;
  std::optional<ProgressBar> progress_;
  std::list<SignalWatch> signals_;
  Timer reader_gone_;
  CallId call_ = 0;
  FetchOutcome outcome_;
  std::optional<FetchFailure> bad_status_;
  bool has_finished_ = false;
};

}  // namespace

FetchOutcome attempt_fetch(FetchJob& job, bool may_retry) {
  return FetchAttempt(job, may_retry).run();
}

}  // namespace exec_server::client
