#include "http_runner/recording/replay/replay_stage.h"

#include "http_runner/decode/decode_stage.h"
#include "http_runner/gather.h"
#include "http_runner/recording/http_text.h"
#include "http_runner/recording/replay/miss_text.h"
#include "http_runner/recording/replay/socket_playback.h"
#include "http_runner/recording/topics.h"
#include "http_runner/relay.h"
#include "http_runner/shortage.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::size_t kMostListed = 100;
constexpr std::size_t kLargestBodyForTheLoop = 64 * kKiB;
constexpr std::size_t kMostQueuedBytes = 512 * kMiB;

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

// Why the entry is no answer to this request after all. Empty if it is one.
std::string find_lack(const Answer& answer, const Request& request) {
  const Entry& entry = *answer.entry;
  const int status = status_to_serve(entry, request);
  if (status == 304) return "";
  if (!entry.not_recorded.empty()) {
    return fmt::format("the body of {} was not recorded: {}", answer.describe(),
                       printable(entry.not_recorded));
  }
  if (status == entry.head.status || !entry.body.empty()) return "";
  return fmt::format(
      "{} is a 304 with no body, and this request has no If-None-Match or If-Modified-Since",
      answer.describe());
}

}  // namespace

std::vector<Archive> load_replayed(const RecordingOptions& options, Log& log) {
  std::vector<Archive> archives;
  for (const std::string& path : options.replay_paths) {
    const Archive& archive = archives.emplace_back(load_archive(path, options.files));
    if (archive.is_torn)
      log.warn("{} was cut off; ignoring what follows its last whole entry", path);
    warn_of_skipped_entries(archive, log);
  }
  return archives;
}

// A request that waits for the worker.
class ReplayStage::Search final : public Relay {
 public:
  using Outcome = std::function<std::unique_ptr<Transfer>(const StageInput&, Sink&)>;

  Search(const StageInput& input, Sink& sink)
      : Relay(sink), input_(input), memory_(input.call.memory) {}

  bool pay_for(std::size_t bytes) { return memory_.try_resize(bytes); }
  std::weak_ptr<Search*> handle() const { return self_; }

  void conclude(const Outcome& outcome) {
    memory_.resize(0);
    if (!is_cancelled_) input_.call.run([&] { set_inner(outcome(input_, *this)); });
  }

 private:
  const StageInput input_;
  Lease memory_;
  const std::shared_ptr<Search*> self_ = std::make_shared<Search*>(this);
};

// A request that was passed on. A stage below may still find that it cannot be fetched.
class ReplayStage::LiveFetch final : public Relay {
 public:
  LiveFetch(ReplayStage& stage, Stage& next, const std::string& session, const StageInput& input,
            Sink& sink)
      : Relay(sink), stage_(stage) {
    if (std::optional<Headers> headers = stage.stand_ins_.without_cookies(input.request.headers)) {
      request_.emplace(input.request).headers = std::move(*headers);
    }
    start_inner(next, request_ ? input.with(*request_) : input);
    place_ = stage.live_sessions_.emplace(input.request.url.host, session);
  }
  ~LiveFetch() override {
    inner_.reset();  // it may use the request
    stage_.live_sessions_.erase(place_);
  }

  void on_end(std::optional<Failure> failure) override {
    if (failure && failure->kind == ErrorKind::replay_miss) ++stage_.miss_count_;
    sink_.on_end(std::move(failure));
  }

 private:
  ReplayStage& stage_;
  std::optional<Request> request_;
  decltype(live_sessions_)::iterator place_;
};

ReplayStage::ReplayStage(Player player, std::vector<Archive> archives,
                         const RecordingOptions& options, Stage* recorder, Stage* network)
    : player_(std::move(player)),
      post_(player_.loop.poster()),
      catalog_(std::move(archives), options.match, options.repeats_last),
      fallback_(recorder != nullptr ? recorder : network),
      network_(network),
      fails_on_unused_(options.fails_on_unused),
      worker_(kMostQueuedBytes, [this](auto& jobs) {
        for (; !jobs.empty(); jobs.pop_front()) {
          work_on(jobs.front());
        }
      }) {
  for (const Archive& archive : catalog_.archives()) {
    if (archive.sorted_by.empty() || archive.sorted_by == options.match.describe() ||
        !catalog_.has_equal_requests(archive))
      continue;
    player_.log.warn(
        "{} was sorted for `{}`, so requests that are equal only under other flags may get each "
        "other's "
        "answers; give --record-stable the same flags as --replay",
        archive.name, printable(archive.sorted_by));
  }
}

std::unique_ptr<Transfer> ReplayStage::start(const StageInput& input, Sink& sink) {
  // An upload that no entry can answer need not be waited for.
  if (fallback_ != nullptr && !catalog_.covers(input.request.url))
    return fetch(*fallback_, input, sink, "");
  return gather_body(
      player_.loop, input, sink, {kMaxRecordedBody},
      [this](const StageInput& gathered, Sink& next) { return look_up(gathered, next); });
}

std::unique_ptr<Transfer> ReplayStage::look_up(const StageInput& input, Sink& sink) {
  const Request& request = input.request;
  if (request.body.bytes().size() > kLargestBodyForTheLoop ||
      find_header(request.headers, "content-encoding") != nullptr) {
    return hand_over(input, sink, {});
  }
  return answer(input, sink, catalog_.find(request, reader_));
}

std::unique_ptr<Transfer> ReplayStage::answer(const StageInput& input, Sink& sink,
                                              const Catalog::Lookup& lookup) {
  const Answer* found = catalog_.take_asked(lookup);
  // A live session numbers its questions as the recorded one did.
  const std::string session(lookup.conversation->session_in(input.request.headers));
  const bool is_for_live = lookup.conversation->is_reply() && !session.empty() &&
                           live_sessions_.contains({input.request.url.host, session});
  if (found == nullptr && !is_for_live) found = catalog_.take(lookup);
  if (found == nullptr)
    return fallback_ != nullptr ? fetch(*fallback_, input, sink, session) : miss(input, sink, "");
  if (fallback_ != nullptr && noted_.insert(found).second) stand_ins_.note_served(*found->entry);
  const auto start = [&](Sink& inner) {
    return play(player_, *found, *lookup.conversation, input, inner);
  };
  std::unique_ptr<Transfer> transfer;
  if (std::string lack = find_lack(*found, input.request); !lack.empty()) {
    // Recording it again would only add a second entry behind this one.
    const bool is_fetched = network_ != nullptr &&
                            (fallback_ == network_ || input.request.kind != RequestKind::ordinary);
    transfer =
        is_fetched ? fetch(*network_, input, sink, session) : miss(input, sink, std::move(lack));
  } else if (found->entry->is_websocket()) {
    if (!matcher_) matcher_.emplace(player_, catalog_.rules(), catalog_.repeats_last());
    transfer = play_socket(player_, *matcher_, *found, Catalog::all_of(lookup), input, sink);
  } else {
    transfer = has_unoffered_coding(*found->entry, input.request)
                   ? decoded(player_.loop, input.call, sink, start)
                   : start(sink);
  }
  // The answer to a question goes first, and then what was waiting for it.
  player_.announce(*found);
  return transfer;
}

std::unique_ptr<Transfer> ReplayStage::fetch(Stage& next, const StageInput& input, Sink& sink,
                                             const std::string& session) {
  if (!stand_ins_.is_needed_by(input.request))
    return std::make_unique<LiveFetch>(*this, next, session, input, sink);
  return miss(input, sink,
              "it cannot be fetched, because it carries what a replayed answer had in place of a "
              "credential; "
              "record the whole run again");
}

std::unique_ptr<Transfer> ReplayStage::miss(const StageInput& input, Sink& sink,
                                            std::string cause) {
  ++miss_count_;
  return hand_over(input, sink,
                   {.policy = input.route.policy, .is_miss = true, .cause = std::move(cause)});
}

std::unique_ptr<Transfer> ReplayStage::hand_over(const StageInput& input, Sink& sink, Job job) {
  auto search = std::make_unique<Search>(input, sink);
  const std::size_t size = sizeof job + input.request.memory_size();
  if (!search->pay_for(size))
    return fail_soon(player_.loop, input.call, sink, out_of_memory(input.call.memory));
  // A copy, because the call may end while the worker reads it. A source is never read there.
  job.asked.request = input.request;
  if (input.request.body.source() == nullptr)
    job.asked.set_request_body(input.request.body.bytes());
  job.search = search->handle();
  if (worker_.try_add(std::move(job), size)) return search;
  return fail_soon(player_.loop, input.call, sink,
                   {ErrorKind::overloaded,
                    fmt::format("more than the limit of {} of requests is waiting to be matched",
                                format_size(kMostQueuedBytes))});
}

// On the worker's thread.
void ReplayStage::work_on(const Job& job) {
  if (!job.is_miss && job.search.expired()) return;
  const auto failing = [this](const Failure& failure) {
    return [this, failure](const StageInput& input, Sink& sink) {
      return fail_soon(player_.loop, input.call, sink, failure);
    };
  };
  Search::Outcome outcome;
  const std::optional<Error> exception = contain([&] {
    JsonReader reader(kMatchedJson);
    if (job.is_miss) {
      outcome = failing({ErrorKind::replay_miss, note_miss(job, reader)});
    } else {
      outcome = [this, lookup = catalog_.find(job.asked.request, reader)](
                    const StageInput& input, Sink& sink) { return answer(input, sink, lookup); };
    }
  });
  if (exception) outcome = failing({ErrorKind::overloaded, exception->message});
  post_([handle = job.search, outcome = std::move(outcome)] {
    if (const auto search = handle.lock()) (*search)->conclude(outcome);
  });
}

std::string ReplayStage::note_miss(const Job& job, JsonReader& reader) {
  const Request& request = job.asked.request;
  const TextSet secrets = secrets_around(request, job.policy.get());
  std::string message = describe_miss(
      request, job.cause.empty() ? catalog_.explain_miss(request, reader, secrets) : job.cause,
      secrets);
  player_.log.error_about(kMissTopic, std::string(kMissPrefix) + message);
  return message;
}

bool ReplayStage::settle() {
  worker_.finish();
  if (matcher_) miss_count_ += matcher_->finish();
  matcher_.reset();
  return miss_count_ == 0;
}

bool ReplayStage::finish() {
  settle();
  Log& log = player_.log;
  std::size_t unused = 0;
  for (const Answer& answer : catalog_.answers()) {
    if ((!answer.is_used || answer.has_messages_left) && ++unused <= kMostListed) {
      log.warn_about(kUnusedTopic, "replay: unused " + answer.describe_unused());
    }
  }
  const std::string summary = fmt::format(
      "replay: {} missed, {} of {} entries unused{}", miss_count_, unused,
      catalog_.answers().size(),
      unused > kMostListed ? fmt::format(" (the first {} are listed)", kMostListed) : "");
  const bool has_failed = miss_count_ > 0 || (fails_on_unused_ && unused > 0);
  if (has_failed) {
    log.error_about(kSummaryTopic, summary);
  } else {
    log.info("{}", summary);
  }
  return !has_failed;
}

}  // namespace exec_server::recording
