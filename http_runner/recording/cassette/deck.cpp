#include "http_runner/recording/cassette/deck.h"

#include <fmt/ranges.h>

#include "http_runner/credentials/evidence.h"
#include "http_runner/credentials/stand_in.h"
#include "http_runner/relay.h"
#include "support/json/writer.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

std::string refusal(int status, std::string_view message) {
  return fmt::format(R"({{"status":{},"error":{}}})", status, json_string(message));
}

void write_texts(JsonWriter& json, std::string_view name, const std::vector<std::string>& texts) {
  json.key(name).array();
  for (const std::string& text : texts) {
    json.text(text);
  }
  json.end();
}

bool is_in_ci() {
  return !is_listed(std::array<std::string_view, 3>{"", "0", "false"},
                    to_lower(environment_variable("CI")));
}

}  // namespace

Deck::Deck(EventLoop& loop, Log& log, RecordingOptions options, Stage* network,
           MakeFront make_front)
    : loop_(loop),
      log_(log),
      options_(std::move(options)),
      network_(network),
      make_front_(std::move(make_front)),
      live_(network != nullptr ? make_front_(*network) : nullptr) {
  options_.files = Files::beneath(options_.cassette_folder);
}

std::unique_ptr<Transfer> Deck::start(const StageInput& input, Sink& sink) {
  if (mode_) return cassette_ ? cassette_->start(input, sink) : live_->start(input, sink);
  const Request& request = input.request;
  const std::string message = fmt::format(
      "no cassette is in for {} {}; {}", printable(request.method),
      printable(without_credentials(request.url.without_query(), kRedacted), kKiB),
      options_.is_replay_only
          ? "this run is held to replay, so only a test with a cassette can make requests"
          : "insert one with PUT $EXEC_SERVER_CONTROL/cassette");
  log_.warn("{}", message);
  return fail_soon(loop_, input.call, sink, {ErrorKind::replay_miss, message});
}

std::string Deck::insert(const JsonValue& json) {
  const std::string chosen = environment_variable("EXEC_SERVER_CASSETTE_MODE");
  std::optional<CassetteOrder> order;
  try {
    order.emplace(json, options_, chosen.empty() ? "auto" : chosen);
  } catch (const ConfigError& error) {
    return refusal(400, error.what());
  }
  if (cassette_) {
    return refusal(409, fmt::format("{} is still in. Eject it first, and give tests that run side "
                                    "by side a run each",
                                    file_));
  }
  if (options_.is_replay_only && order->mode != CassetteMode::automatic &&
      order->mode != CassetteMode::replay) {
    return refusal(403, fmt::format("the mode is {}, but this run is held to replay by "
                                    "--replay-only",
                                    to_string(order->mode)));
  }
  if (order->mode != CassetteMode::live) return load(std::move(*order));
  mode_ = CassetteMode::live;
  return describe();
}

std::string Deck::load(CassetteOrder order) {
  const std::string file = fmt::format("{}/{}.har", options_.cassette_folder, order.name);
  // Only for a clear message. Files is what keeps to the folder.
  if (const Way way(file); !way.links.empty()) {
    return refusal(400, fmt::format("{} is a link, which a cassette's name may not lead through",
                                    way.links.front().native()));
  }
  CassetteMode mode = order.mode;
  if (options_.files.exists(file)) {
    if (mode == CassetteMode::automatic) mode = CassetteMode::replay;
  } else if (mode == CassetteMode::replay ||
             (mode == CassetteMode::automatic && (options_.is_replay_only || is_in_ci()))) {
    return refusal(404, fmt::format("{} does not exist, and it is not recorded because {}", file,
                                    mode == CassetteMode::replay ? "the mode is replay"
                                    : options_.is_replay_only    ? "of --replay-only"
                                                                 : "CI is set"));
  } else {
    mode = CassetteMode::record;
  }
  RecordingOptions& options = order.options;
  options.cassette_folder.clear();
  options.fails_on_unused = false;
  if (mode != CassetteMode::record) options.replay_paths = {file};
  if (mode != CassetteMode::replay) options.record_path = file;
  options.overwrites = mode == CassetteMode::record;
  options.needs_confirmation = true;
  if (const int error = options.overwrites ? options.files.make_folders_for(file) : 0)
    return refusal(500,
                   fmt::format("cannot make the folder of {}: {}", file, describe_errno(error)));
  try {
    cassette_ = std::make_unique<Cassette>(loop_, log_, options, network_, make_front_);
  } catch (const ConfigError& error) {
    return refusal(422, error.what());
  }
  mode_ = mode;
  file_ = file;
  return describe();
}

std::string Deck::describe() const {
  Buffer out;
  JsonWriter json(out);
  json.object().key("folder").text(options_.cassette_folder).key("file");
  cassette_ ? json.text(file_) : json.raw("null");
  json.key("mode");
  mode_ ? json.text(to_string(*mode_)) : json.raw("null");
  write_texts(json, "misses", cassette_ ? cassette_->notes().misses : std::vector<std::string>());
  json.end();
  return std::string(out.view());
}

Cassette::Outcome Deck::take_out(bool saves) {
  mode_.reset();
  if (!cassette_) return {};
  Cassette::Outcome outcome = std::exchange(cassette_, nullptr)->eject(saves);
  if (options_.fails_on_unused && !outcome.unused.empty()) {
    log_.error("replay: {} unused, such as {}", outcome.unused.size(), outcome.unused.front());
    has_failed_ = true;
  }
  has_failed_ = has_failed_ || !outcome.notes.errors.empty();
  return outcome;
}

std::string Deck::eject(bool saves) {
  if (!mode_) return refusal(409, "no cassette is in");
  const Cassette::Outcome outcome = take_out(saves);
  Buffer out;
  JsonWriter json(out);
  json.object();
  write_texts(json, "misses", outcome.notes.misses);
  write_texts(json, "unused", outcome.unused);
  write_texts(json, "warnings", outcome.notes.warnings);
  json.key("saved").boolean(outcome.is_saved);
  if (!outcome.notes.errors.empty()) {
    json.key("status").number(500);
    json.key("error").text(fmt::to_string(fmt::join(outcome.notes.errors, "\n")));
  }
  json.end();
  return std::string(out.view());
}

bool Deck::finish(bool went_well) {
  // Nobody else will hear of its misses.
  if (const std::size_t count = take_out(went_well).notes.misses.size(); count > 0) {
    log_.error("replay: {} missed in {}, which was not ejected", count, file_);
    return false;
  }
  return !has_failed_;
}

}  // namespace exec_server::recording
