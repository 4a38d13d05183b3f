#include "client/commands/fetch_options.h"

#include "support/units.h"

namespace exec_server::client {

void FetchOptions::add_flags(Flags& flags) {
  const auto add_data = [&](const std::string& names, DataForm form, const std::string& help) {
    const auto store = [this, form](const std::string& value) -> Flags::Problem {
      data.push_back({form, value});
      return std::nullopt;
    };
    flags.custom(names, "DATA", store, help, Flags::Repeat::yes);
  };
  // As in curl, the last of these wins.
  const auto add_setting = [&](const std::string& names, const std::string& placeholder,
                               Flags::Handler store, const std::string& help) {
    flags.custom(names, placeholder, std::move(store), help, Flags::Repeat::yes);
  };
  const auto take_method = [this](const std::string& value) -> Flags::Problem {
    if (value.empty()) return {{"the value is empty"}};
    method = value;
    return std::nullopt;
  };
  const auto take_user_agent = [this](const std::string& value) -> Flags::Problem {
    user_agent = value;
    return std::nullopt;
  };
  const auto take_user = [this](const std::string& value) -> Flags::Problem {
    if (value.find(':') == std::string::npos) {
      return {{"expected NAME:PASSWORD; there is no prompt"}};
    }
    user = value;
    return std::nullopt;
  };
  const auto take_max_time = [this](const std::string& value) -> Flags::Problem {
    const auto parsed = parse_duration(value);
    if (!parsed) return parsed.error();
    max_time = *parsed;
    return std::nullopt;
  };
  flags.text("url", "URL", url, "What to fetch");
  flags.section("The request");
  add_setting("-X,--request", "METHOD", take_method,
              "The method (default: GET, or POST with data)");
  flags.list("-H,--header", "LINE", headers, "`Name: value`, or @FILE with one on each line");
  add_setting("-A,--user-agent", "TEXT", take_user_agent, "The User-Agent; empty for none");
  add_setting("-u,--user", "NAME:PASSWORD", take_user, "Basic credentials");
  add_data("-d,--data", DataForm::text, "A form body: text, or @FILE or @- without its line ends");
  add_data("--data-binary", DataForm::binary, "Like --data, but a file is sent as it is");
  add_data("--data-raw", DataForm::raw, "Like --data, but @ means nothing");
  add_data("--json", DataForm::json, "Like --data-binary, with JSON's content-type and accept");
  flags.toggle("-I,--head", is_head_only, "Make a HEAD request and print the headers");
  flags.toggle("-L,--location", follows_redirects, "Follow redirects");
  flags.toggle("--compressed", decompresses, "Ask for a compressed body, and decode it");
  add_setting("-m,--max-time", "DURATION", take_max_time,
              "Give up after this long; a bare number is seconds");
  flags.section("The output");
  flags.text("-o,--output", "FILE", output, "Write to FILE, which appears only once it is whole");
  flags.toggle("-i,--include", includes_head, "Print the status and headers before the body");
  flags.toggle("-f,--fail", fails_on_status, "On a status of 400 or more, print no body and fail");
  flags.toggle("-N,--no-buffer", is_unbuffered, "No effect: the output is never buffered");
  flags.toggle("--no-progress-meter", hides_progress, "Show no progress");
  flags.toggle("-s,--silent", is_silent, "Show no progress and no errors");
  flags.toggle("-S,--show-error", shows_errors, "Show errors in spite of --silent");
  add_server_flags(flags, server);
}

}  // namespace exec_server::client
