#include "cli/client/fetch_flags.h"

#include "support/units.h"

namespace exec_server::client {
namespace {

using DataForm = FetchOptions::DataForm;

// As in curl, the last of these wins.
void add_setting(Flags& flags, const std::string& names, const std::string& placeholder,
                 std::string& target, const std::string& help,
                 const std::function<Flags::Problem(std::string& value)>& check = {}) {
  const auto store = [&target, check](const std::string& value) -> Flags::Problem {
    target = value;
    return check ? check(target) : std::nullopt;
  };
  flags.custom(names, placeholder, store, help, Flags::Repeat::yes);
}

void add_time(Flags& flags, const std::string& names, Duration& target, const std::string& help) {
  const auto store = [&target](const std::string& value) -> Flags::Problem {
    const auto parsed = parse_duration(value);
    if (!parsed) return parsed.error();
    target = *parsed;
    return std::nullopt;
  };
  flags.custom(names, "DURATION", store, help, Flags::Repeat::yes);
}

Flags::Problem check_method(const std::string& method) {
  if (method.empty()) return {{"the value is empty"}};
  return std::nullopt;
}

Flags::Problem check_user(const std::string& user) {
  if (user.find(':') == std::string::npos) return {{"expected NAME:PASSWORD; there is no prompt"}};
  return std::nullopt;
}

Flags::Problem complete_range(std::string& range) {
  if (range.empty() || range.find_first_not_of("0123456789-, ") != std::string::npos) {
    return {{"expected offsets in bytes, such as 0-499, 500- or -500"}};
  }
  if (range.find('-') == std::string::npos) range += '-';
  return std::nullopt;
}

void add_request_flags(Flags& flags, FetchOptions& options) {
  flags.section("The request");
  add_setting(flags, "-X,--request", "METHOD", options.method,
              "The method (default: GET, or POST with data)", check_method);
  flags.list("-H,--header", "LINE", options.headers,
             "`Name: value`, or @FILE with one on each line");
  add_setting(flags, "-A,--user-agent", "TEXT", options.user_agent,
              "The User-Agent; empty for none");
  add_setting(flags, "-u,--user", "NAME:PASSWORD", options.user, "Basic credentials", check_user);
  const auto take_cookie = [&options](const std::string& value) -> Flags::Problem {
    options.cookies.push_back(value);
    return std::nullopt;
  };
  flags.custom("-b,--cookie", "TEXT|FILE", take_cookie, "Cookies, as NAME=VALUE or from a jar",
               Flags::Repeat::yes);
  add_setting(flags, "-r,--range", "FROM-TO", options.range, "Ask for these bytes only",
              complete_range);
  flags.toggle("-I,--head", options.is_head_only, "Make a HEAD request and print the headers");
  flags.toggle("-L,--location", options.follows_redirects, "Follow redirects");
  flags.toggle("--compressed", options.decompresses, "Ask for a compressed body, and decode it");
}

void add_body_flags(Flags& flags, FetchOptions& options) {
  const auto add = [&](const std::string& names, std::vector<FetchOptions::Data>& list,
                       DataForm form, const std::string& help) {
    const auto store = [&list, form](const std::string& value) -> Flags::Problem {
      list.push_back({form, value});
      return std::nullopt;
    };
    flags.custom(names, "DATA", store, help, Flags::Repeat::yes);
  };
  flags.section("The body");
  add("-d,--data", options.data, DataForm::text,
      "A form body: text, or @FILE or @- without its line ends");
  add("--data-binary", options.data, DataForm::binary, "Like --data, but a file is sent as it is");
  add("--data-raw", options.data, DataForm::raw, "Like --data, but @ means nothing");
  add("--data-urlencode", options.data, DataForm::urlencoded,
      "Like --data, but encodes TEXT, NAME=TEXT or NAME@FILE");
  add("--json", options.data, DataForm::json,
      "Like --data-binary, with JSON's content-type and accept");
  flags.toggle("-G,--get", options.sends_data_as_query, "Send the data as the URL's query");
  add("-F,--form", options.fields, DataForm::field,
      "A multipart field: NAME=TEXT, NAME=@FILE or NAME=<FILE");
  add("--form-string", options.fields, DataForm::literal_field,
      "Like --form, but the text is taken as it is");
  flags.text("-T,--upload-file", "FILE", options.upload_file, "PUT this file, or stdin for -");
}

void add_time_flags(Flags& flags, FetchOptions& options) {
  flags.section("Time and retries (a bare number is seconds)");
  add_time(flags, "-m,--max-time", options.max_time, "Give an attempt up after this long");
  add_time(flags, "--connect-timeout", options.connect_timeout,
           "Give up connecting after this long");
  const auto take_retries = [&options](const std::string& value) -> Flags::Problem {
    const auto count = parse_unsigned(value);
    if (!count) return {{"expected a number"}};
    options.retries = *count;
    return std::nullopt;
  };
  flags.custom("--retry", "N", take_retries,
               "Try again after a timeout, or a status such as 429 or 503", Flags::Repeat::yes);
  add_time(flags, "--retry-delay", options.retry_delay,
           "The wait between attempts (default: 1s, doubling)");
  add_time(flags, "--retry-max-time", options.retry_max_time, "Begin no attempt after this long");
  flags.toggle("--retry-connrefused", options.retries_refused_connections,
               "Also retry a failure to connect");
  flags.toggle("--retry-all-errors", options.retries_all_errors,
               "Retry every failure of the request");
}

void add_output_flags(Flags& flags, FetchOptions& options) {
  flags.section("The output");
  flags.text("-o,--output", "FILE", options.output,
             "Write to FILE, which appears only once it is whole");
  flags.toggle("-O,--remote-name", options.uses_remote_name,
               "Like -o, with the last segment of the URL's path");
  flags.toggle("-i,--include", options.includes_head,
               "Print the status and headers before the body");
  flags.text("-D,--dump-header", "FILE", options.header_output,
             "Write the status and headers to FILE, or stdout for -");
  add_setting(flags, "-w,--write-out", "FORMAT", options.write_out,
              "Print this at the end, such as '%{http_code}\\n'");
  flags.toggle("-f,--fail", options.fails_on_status,
               "On a status of 400 or more, print no body and fail");
  flags.toggle("--fail-with-body", options.fails_with_body, "Like --fail, but print the body");
  flags.toggle("-v,--verbose", options.is_verbose,
               "Show the request's and the response's headers on stderr");
  flags.toggle("-N,--no-buffer", options.is_unbuffered, "No effect: the output is never buffered");
  flags.toggle("--no-progress-meter", options.hides_progress, "Show no progress");
  flags.toggle("-s,--silent", options.is_silent, "Show no progress and no errors");
  flags.toggle("-S,--show-error", options.shows_errors, "Show errors in spite of --silent");
}

}  // namespace

void add_fetch_flags(Flags& flags, FetchOptions& options) {
  flags.text("url", "URL", options.url, "What to fetch");
  add_request_flags(flags, options);
  add_body_flags(flags, options);
  add_time_flags(flags, options);
  add_output_flags(flags, options);
}

}  // namespace exec_server::client
