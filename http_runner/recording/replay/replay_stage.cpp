#include "http_runner/recording/replay/replay_stage.h"

#include "http_runner/decode/decode_stage.h"
#include "http_runner/policy/policy.h"
#include "http_runner/recording/format/http_text.h"
#include "http_runner/recording/record/redaction.h"
#include "http_runner/relay.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kMostListed = 100;

bool offers_coding(const Headers& headers, std::string_view coding) {
  const std::vector<std::string> items = header_items(headers, "accept-encoding");
  return std::any_of(items.begin(), items.end(), [&](const std::string& item) {
    const std::string_view name = without_parameters(item);
    const std::string_view weight = type_parameter(item, "q");
    return (name == coding || name == "*") &&
           (weight.empty() || weight.find_first_not_of("0.") != std::string_view::npos);
  });
}

// Whether the origin compressed on an offer that this caller does not make. One that compressed
// unasked would do so again.
bool has_unoffered_coding(const Entry& entry, const Request& request) {
  if (!entry.is_raw) return false;
  const std::vector<std::string> codings = header_items(entry.head.headers, "content-encoding");
  if (codings.size() != 1) return false;
  const std::string coding = codings[0] == "x-gzip" ? "gzip" : codings[0];
  return offers_coding(entry.request.headers, coding) && !offers_coding(request.headers, coding);
}

std::unique_ptr<Transfer> play_as_offered(Player& player, const Answer& answer,
                                          const StageInput& input, Sink& sink) {
  const auto start = [&](Sink& inner) { return play(player, answer, input, inner); };
  if (!has_unoffered_coding(*answer.entry, input.request)) return start(sink);
  return decoded(player.loop, input.call, sink, start);
}

}  // namespace

std::vector<Archive> load_replayed(const RecordingOptions& options, Log& log) {
  std::vector<Archive> archives;
  for (const std::string& path : options.replay_paths) {
    archives.push_back(load_archive(path));
    if (archives.back().is_torn)
      log.warn("{} was cut off; ignoring what follows its last whole entry", path);
  }
  return archives;
}

ReplayStage::ReplayStage(Player player, std::vector<Archive> archives,
                         const RecordingOptions& options, Stage* fallback)
    : player_(std::move(player)),
      catalog_(std::move(archives), options.match, options.repeats_last),
      fallback_(fallback) {}

std::unique_ptr<Transfer> ReplayStage::start(const StageInput& input, Sink& sink) {
  const Answer* answer = catalog_.take(input.request);
  if (answer == nullptr) {
    if (fallback_ != nullptr) return fallback_->start(input, sink);
    return miss(input, sink, catalog_.explain_miss(input.request));
  }
  // The answer to a question goes first, and then what was waiting for it.
  std::unique_ptr<Transfer> transfer =
      answer->entry->not_recorded.empty()
          ? play_as_offered(player_, *answer, input, sink)
          : miss(input, sink,
                 fmt::format("the body of {} was not recorded: {}", answer->describe(),
                             printable(answer->entry->not_recorded)));
  player_.announce(*answer);
  return transfer;
}

std::unique_ptr<Transfer> ReplayStage::miss(const StageInput& input, Sink& sink,
                                            std::string_view cause) {
  const Request& request = input.request;
  std::string message = fmt::format("no recorded answer for {} {}: {}", printable(request.method),
                                    printable(request.url.without_query(), kKiB), cause);
  if (input.route.policy) message = hide_secrets(message, input.route.policy->secret_texts());
  player_.log.warn("replay: {}", message);
  if (++miss_count_ <= kMostListed) first_misses_.push_back(message);
  return fail_soon(player_.loop, sink, {ErrorKind::replay_miss, std::move(message)});
}

bool ReplayStage::finish() {
  Log& log = player_.log;
  for (const std::string& message : first_misses_) {
    log.error("replay miss: {}", message);
  }
  std::size_t unused = 0;
  for (const Answer& answer : catalog_.answers()) {
    if (!answer.is_used && ++unused <= kMostListed) {
      log.warn("replay: unused {}", answer.describe());
    }
  }
  const std::string summary =
      fmt::format("replay: {} missed, {} of {} entries unused{}", miss_count_, unused,
                  catalog_.answers().size(),
                  std::max(unused, miss_count_) > kMostListed
                      ? fmt::format(" (the first {} of each are listed)", kMostListed)
                      : "");
  if (miss_count_ > 0) {
    log.error("{}", summary);
  } else {
    log.info("{}", summary);
  }
  return miss_count_ == 0;
}

}  // namespace exec_server::recording
