#include "client/commands/fetch_request.h"

#include <fcntl.h>
#include <fmt/core.h>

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
  auto content = file ? read_all(file.get(), limit) : errno;
  if (content) return std::move(*content);
  if (content.error() == EFBIG) {
    return FetchFailure{
        FetchStatus::too_large,
        fmt::format("{} is larger than the {} that fit in a request", name, format_size(limit))};
  }
  return FetchFailure{FetchStatus::read_error,
                      fmt::format("cannot read {}: {}", name, describe_errno(content.error()))};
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

}  // namespace

Result<Request, FetchFailure> make_request(const FetchOptions& options, std::size_t max_body_size) {
  Request request{.url = with_scheme(options.url),
                  .method = options.method,
                  .timeout = as_timeout(options.max_time),
                  .follow_redirects = options.follows_redirects,
                  .decompress = options.decompresses,
                  .window_bytes = kFetchWindow};
  if (const auto parsed = parse_url(request.url); !parsed) {
    return FetchFailure{parsed.error().other_scheme.empty() ? FetchStatus::bad_url
                                                            : FetchStatus::unsupported_scheme,
                        "the URL is invalid: " + parsed.error().message};
  }
  if (options.is_head_only && !options.data.empty()) {
    return FetchFailure{FetchStatus::usage, "--head cannot be used with a body"};
  }
  if (options.method.empty()) {
    request.method = options.is_head_only ? "HEAD" : options.data.empty() ? "GET" : "POST";
  }
  auto all_headers = make_headers(options);
  if (!all_headers) return all_headers.error();
  request.headers = std::move(*all_headers);
  for (const FetchOptions::Data& part : options.data) {
    if (auto failure = append_data(part, max_body_size, request.body)) return std::move(*failure);
  }
  return request;
}

}  // namespace exec_server::client
