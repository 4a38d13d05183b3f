#include "client/commands/fetch_options.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "protocol/base64.h"
#include "protocol/headers.h"
#include "support/file.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kFetchWindow = 2 * kMiB;

// What "@file" or "@-" stands for. Opening /dev/stdin would fail on a socket.
Result<std::string, FetchFailure> read_at_argument(const std::string& argument, std::size_t limit) {
  const bool is_stdin = argument == "@-";
  const std::string name = is_stdin ? "stdin" : argument.substr(1);
  const UniqueFd file(is_stdin ? ::dup(STDIN_FILENO) : ::open(name.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  std::string piece(64 * kKiB, '\0');
  while (file) {
    const ssize_t count = ::read(file.get(), piece.data(), piece.size());
    if (count == 0) return content;
    if (count > 0) {
      content.append(piece, 0, static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd readable{file.get(), POLLIN, 0};
      ::poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      break;
    }
    if (content.size() > limit) {
      return FetchFailure{
          FetchStatus::too_large,
          fmt::format("{} is larger than the {} that fit in a request", name, format_size(limit))};
    }
  }
  return FetchFailure{FetchStatus::read_error,
                      fmt::format("cannot read {}: {}", name, describe_errno(errno))};
}

std::optional<FetchFailure> append_data(const FetchOptions::Data& data, std::size_t limit,
                                        std::string& body) {
  using Form = FetchOptions::DataForm;
  if (!body.empty() && data.form != Form::json) body += '&';
  if (data.form == Form::raw || !data.argument.starts_with('@')) {
    body += data.argument;
    return std::nullopt;
  }
  auto content = read_at_argument(data.argument, limit);
  if (!content) return content.error();
  if (data.form == Form::text) {
    std::erase_if(*content, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
  }
  body += *content;
  return std::nullopt;
}

// As in curl, "Name:" only takes a default away, and "Name;" sends an empty value.
std::optional<FetchFailure> add_header_line(std::string_view line, std::vector<Header>& defaults,
                                            std::vector<Header>& headers) {
  const std::size_t end = line.find_first_of(":;");
  const std::string name = to_lower(line.substr(0, end));
  const std::string_view value = end == std::string_view::npos ? "" : trim(line.substr(end + 1));
  if (end == std::string_view::npos || !is_http_token(name) ||
      (line[end] == ';' && !value.empty())) {
    return FetchFailure{FetchStatus::usage, "a header must be written as `Name: value`"};
  }
  std::erase_if(defaults, [&](const Header& header) { return header.name == name; });
  if (!value.empty() || line[end] == ';') headers.push_back({name, std::string(value)});
  return std::nullopt;
}

Result<std::vector<Header>, FetchFailure> make_headers(const FetchOptions& options) {
  std::vector<Header> defaults;
  if (!options.user_agent.empty()) defaults.push_back({"user-agent", options.user_agent});
  if (!options.user.empty()) {
    defaults.push_back({"authorization", "Basic " + to_base64(options.user)});
  }
  const auto is_json = [](const auto& data) { return data.form == FetchOptions::DataForm::json; };
  if (std::any_of(options.data.begin(), options.data.end(), is_json)) {
    defaults.push_back({"content-type", "application/json"});
    defaults.push_back({"accept", "application/json"});
  } else if (!options.data.empty()) {
    defaults.push_back({"content-type", "application/x-www-form-urlencoded"});
  }
  std::vector<Header> headers;
  for (const std::string& argument : options.headers) {
    std::vector<std::string_view> lines{argument};
    Result<std::string, FetchFailure> file = std::string();
    if (argument.starts_with('@')) {
      file = read_at_argument(argument, kMaxHeaderBytes);
      if (!file) return file.error();
      lines = split_list(without_byte_order_mark(*file), '\n');
    }
    for (const std::string_view line : lines) {
      if (auto failure = add_header_line(line, defaults, headers)) return std::move(*failure);
    }
  }
  headers.insert(headers.begin(), defaults.begin(), defaults.end());
  return headers;
}

// As in curl, a URL without a scheme is an http one.
std::string with_scheme(const std::string& url) {
  const std::size_t end = url.find_first_of(":/?#");
  const bool has_scheme = end != std::string::npos && url.compare(end, 2, ":/") == 0;
  return has_scheme ? url : "http://" + url;
}

FetchStatus status_for(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::timeout:
      return FetchStatus::timeout;
    case ErrorKind::dns:
      return FetchStatus::dns;
    case ErrorKind::connect:
      return FetchStatus::connect;
    case ErrorKind::tls:
      // The protocol has one kind where curl has two codes.
      return to_lower(error.what()).find("certificate") != std::string::npos
                 ? FetchStatus::tls_certificate
                 : FetchStatus::tls_handshake;
    case ErrorKind::proxy:
      return FetchStatus::proxy;
    case ErrorKind::protocol:
      return FetchStatus::weird_reply;
    case ErrorKind::truncated:
      return FetchStatus::partial_body;
    case ErrorKind::decode:
      return FetchStatus::bad_encoding;
    case ErrorKind::too_many_redirects:
      return FetchStatus::too_many_redirects;
    case ErrorKind::too_large:
      return FetchStatus::too_large;
    case ErrorKind::denied:
      return FetchStatus::denied;
    case ErrorKind::invalid_request:
    case ErrorKind::configuration:
      return FetchStatus::usage;
    case ErrorKind::unavailable:
    case ErrorKind::disconnected:
      return FetchStatus::no_server;
    default:
      return FetchStatus::other;
  }
}

}  // namespace

FetchFailure FetchFailure::from(const Error& error) {
  return {status_for(error), in_terms_of_flags(error)};
}

void FetchOptions::add_flags(Flags& flags) {
  const auto add_data = [&](const std::string& names, DataForm form, const std::string& help) {
    const auto store = [this, form](const std::string& value) -> std::optional<exec_server::Error> {
      data.push_back({form, value});
      return std::nullopt;
    };
    flags.custom(names, "DATA", store, help, Flags::Repeat::yes);
  };
  using Complaint = std::optional<exec_server::Error>;
  // As in curl, the last of these wins.
  const auto add_setting = [&](const std::string& names, const std::string& placeholder,
                               Flags::Handler store, const std::string& help) {
    flags.custom(names, placeholder, std::move(store), help, Flags::Repeat::yes);
  };
  const auto take_method = [this](const std::string& value) -> Complaint {
    if (value.empty()) return {{"the value is empty"}};
    method = value;
    return std::nullopt;
  };
  const auto take_user_agent = [this](const std::string& value) -> Complaint {
    user_agent = value;
    return std::nullopt;
  };
  const auto take_user = [this](const std::string& value) -> Complaint {
    if (value.find(':') == std::string::npos)
      return {{"expected NAME:PASSWORD; there is no prompt"}};
    user = value;
    return std::nullopt;
  };
  const auto take_max_time = [this](const std::string& value) -> Complaint {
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

Result<Request, FetchFailure> FetchOptions::make_request(std::size_t max_body_size) const {
  Request request{.url = with_scheme(url),
                  .method = method,
                  .timeout = as_timeout(max_time),
                  .follow_redirects = follows_redirects,
                  .decompress = decompresses,
                  .window_bytes = kFetchWindow};
  if (const auto parsed = parse_url(request.url); !parsed) {
    return FetchFailure{parsed.error().other_scheme.empty() ? FetchStatus::bad_url
                                                            : FetchStatus::unsupported_scheme,
                        "the URL is invalid: " + parsed.error().message};
  }
  if (is_head_only && !data.empty()) {
    return FetchFailure{FetchStatus::usage, "--head cannot be used with a body"};
  }
  if (method.empty()) request.method = is_head_only ? "HEAD" : data.empty() ? "GET" : "POST";
  auto all_headers = make_headers(*this);
  if (!all_headers) return all_headers.error();
  request.headers = std::move(*all_headers);
  for (const Data& part : data) {
    if (auto failure = append_data(part, max_body_size, request.body)) return std::move(*failure);
  }
  return request;
}

}  // namespace exec_server::client
