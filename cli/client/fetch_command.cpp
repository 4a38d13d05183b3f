#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "cli/client/commands.h"
#include "cli/client/fetch_flags.h"
#include "cli/client/target_flags.h"
#include "client/fetch/fetch_attempt.h"
#include "client/fetch/fetch_request.h"

namespace exec_server::client {
namespace {

constexpr auto kLongestRetryDelay = std::chrono::minutes(10);

std::optional<FetchFailure> prepare_job(FetchJob& job, const ClientOptions& server) {
  const FetchOptions& options = job.options;
  auto request = make_request(options, job.body);
  if (!request) return request.error();
  job.request = std::move(*request);
  auto path = output_path(options, job.request);
  if (!path) return path.error();
  job.output_path = std::move(*path);
  try {
    job.target = target_from_flags(server);
  } catch (const Error& error) {
    return FetchFailure::from(error);
  }
  for (const Duration limit : {options.max_time, options.connect_timeout}) {
    if (limit > Duration::zero())
      job.target.connect_timeout = std::min(job.target.connect_timeout, limit);
  }
  return std::nullopt;
}

FetchOutcome fetch_with_retries(FetchJob& job, std::size_t& retries) {
  const FetchOptions& options = job.options;
  const TimePoint started = Clock::now();
  const auto is_in_time = [&](Duration wait) {
    return options.retry_max_time == Duration::zero() ||
           Clock::now() + wait - started < options.retry_max_time;
  };
  Duration backoff = std::chrono::seconds(1);
  for (;; ++retries) {
    const Duration usual = options.retry_delay > Duration::zero() ? options.retry_delay : backoff;
    FetchOutcome outcome = attempt_fetch(job, retries < options.retries && is_in_time(usual));
    if (!outcome.retry_after) return outcome;
    const Duration wait = std::max(usual, *outcome.retry_after);
    if (!is_in_time(wait)) return outcome;
    if (outcome.failure && !options.is_silent) {
      print_error("fetch", fmt::format("{}; trying again in {}", outcome.failure->message,
                                       format_duration(wait)));
    }
    std::this_thread::sleep_for(wait);
    backoff = std::min<Duration>(2 * backoff, kLongestRetryDelay);
  }
}

int fetch_as_told(const FetchOptions& options, const ClientOptions& server) {
  FetchJob job{options};
  const auto format = options.write_out.starts_with('@')
                          ? read_small_file(options.write_out.substr(1), kMiB)
                          : options.write_out;
  FetchOutcome outcome{.failure = format ? prepare_job(job, server) : format.error()};
  std::size_t retries = 0;
  if (!outcome.failure) outcome = fetch_with_retries(job, retries);
  const auto& failure = outcome.failure;
  // Like curl, --silent does not hide a mistake on the command line.
  const bool is_mistake = failure && failure->status == FetchStatus::usage;
  if (failure && (!options.is_silent || options.shows_errors || is_mistake))
    print_error("fetch", failure->message);
  if (format && !is_mistake) write_out(*format, outcome, job.request, job.output_path, retries);
  return failure ? static_cast<int>(failure->status) : 0;
}

}  // namespace

int run_fetch_command(std::vector<std::string> arguments) {
  FetchOptions options;
  ClientOptions server;
  Flags flags("exec-server fetch", "Fetches a URL through an exec-server, with curl's habits.",
              "The exit status is curl's, or 120 if the server's policy denies the request, 121 if "
              "the server\ncannot be reached or is lost, and 122 for any other failure.");
  add_fetch_flags(flags, options);
  add_target_flags(flags, server);
  if (const auto status = flags.parse(std::move(arguments))) return *status;

  std::signal(SIGPIPE, SIG_IGN);
  return fetch_as_told(options, server);
}

}  // namespace exec_server::client
