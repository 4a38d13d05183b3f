#include "cli/server/server_flags.h"

namespace exec_server::recording {

void add_redaction_flags(Flags& flags, RedactionRules& rules) {
  flags.list("--redact", "NAME", rules.names,
             "This header, cookie, parameter, field or member is a credential (can repeat)");
  flags.custom(
      "--redact-pattern", "REGEX",
      [&rules](const std::string& text) { return add_pattern(rules.patterns, text); },
      "What matches this, or its first group, is a credential (can repeat)", Flags::Repeat::yes);
  flags.list("--keep", "NAME", rules.kept_names,
             "What has this name is no credential (can repeat)");
}

void add_recording_flags(Flags& flags, RecordingOptions& options) {
  flags.section("Record and replay");
  flags.text("--record", "FILE", options.record_path, "Add all traffic to this HAR file");
  flags.toggle("--record-overwrite", options.overwrites,
               "Start afresh, and replace the file once the run has ended well");
  flags.toggle("--record-confirm", options.needs_confirmation,
               "With --record-overwrite, the run has ended well only if SIGUSR1 has said so");
  flags.toggle("--record-stable", options.is_stable,
               "Leave out what differs between runs, and sort the entries");
  add_redaction_flags(flags, options.redaction);
  flags.list("--replay", "FILE", options.replay_paths,
             "Answer from this HAR file; with --record, fetch only the misses (can repeat)");
  flags.custom(
      "--match", "LIST",
      [&options](const std::string& value) {
        options.has_match_flags = true;
        return options.match.compare_only(value);
      },
      "What must be equal: method, url, body, header:NAME (default: method,url,body)");
  flags.custom(
      "--match-ignore", "WHAT",
      [&options](const std::string& value) {
        options.has_match_flags = true;
        return options.match.ignore(value);
      },
      "Leave out a JSON pointer (a step may be *), query:NAME, form:NAME or port (can repeat)",
      Flags::Repeat::yes);
  flags.custom(
      "--match-mask", "REGEX",
      [&options](const std::string& text) {
        options.has_match_flags = true;
        return add_pattern(options.match.masks, text);
      },
      "Leave out the parts of strings that match this, or its first group (can repeat)",
      Flags::Repeat::yes);
  flags.toggle("--replay-repeat", options.repeats_last, "Let the last answer to a request repeat");
  flags.choice<std::optional<Timing>>(
      "--replay-timing", {{"instant", Timing::instant}, {"recorded", Timing::recorded}},
      options.timing, "When the pieces of an answer come (default: instant)");
  flags.choice<std::optional<bool>>(
      "--replay-miss", {{"fail", false}, {"fetch", true}}, options.fetches_misses,
      "What becomes of a request with no entry; fetch does not record it (default: fail)");
  flags.toggle("--fail-on-unused", options.fails_on_unused,
               "Make an entry that answered no request a non-zero exit");
  // `run --cassettes` passes these on. No other caller has a way to insert one.
  flags.section(Flags::kUnlisted);
  flags.text("--cassettes-of-run", "DIR", options.cassette_folder, "");
  flags.toggle("--cassettes-replay-only", options.is_replay_only, "");
}

}  // namespace exec_server::recording
