#include "client/fetch/fetch_request.h"

#include <fmt/ranges.h>

#include <array>
#include <filesystem>

#include "client/fetch/cookies.h"
#include "client/fetch/multipart_form.h"
#include "client/session/messages.h"
#include "protocol/base64.h"
#include "protocol/request.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kFetchWindow = 2 * kMiB;

// TEXT, =TEXT, NAME=TEXT, @FILE or NAME@FILE.
std::optional<FetchFailure> add_urlencoded(const std::string& argument, FetchBody& body) {
  std::size_t mark = argument.find('=');
  if (mark == std::string::npos) mark = argument.find('@');
  const bool has_mark = mark != std::string::npos;
  if (has_mark && mark > 0) body.add_text(argument.substr(0, mark) + "=");
  const std::string rest = has_mark ? argument.substr(mark + 1) : argument;
  if (has_mark && argument[mark] == '@') return body.add_file(rest, FetchBody::Filter::form_encode);
  body.add_text(rest, FetchBody::Filter::form_encode);
  return std::nullopt;
}

std::optional<FetchFailure> add_data(const std::vector<FetchOptions::Data>& all, FetchBody& body) {
  using Form = FetchOptions::DataForm;
  for (const auto& [form, argument] : all) {
    if (body.length() != 0U && form != Form::json) body.add_text("&");
    std::optional<FetchFailure> failure;
    if (form == Form::urlencoded) {
      failure = add_urlencoded(argument, body);
    } else if (form != Form::raw && argument.starts_with('@')) {
      failure =
          body.add_file(argument.substr(1), form == Form::text ? FetchBody::Filter::drop_line_ends
                                                               : FetchBody::Filter::none);
    } else {
      body.add_text(argument);
    }
    if (failure) return failure;
  }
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

// The server leaves these two codings alone for a caller that names them, and decodes the rest.
void offer_only_decoded_codings(std::vector<Header>& headers) {
  for (Header& header : headers) {
    if (header.name != "accept-encoding") continue;
    std::vector<std::string_view> items = split_list(header.value);
    const auto removed = std::erase_if(items, [](std::string_view item) {
      const std::string coding = to_lower(without_parameters(item));
      return coding == "br" || coding == "deflate";
    });
    if (removed > 0)
      header.value = items.empty() ? "gzip" : fmt::format("{}", fmt::join(items, ", "));
  }
}

Result<std::vector<Header>, FetchFailure> make_headers(const FetchOptions& options,
                                                       const Url& url) {
  std::vector<Header> defaults;
  if (!options.user_agent.empty()) defaults.push_back({"user-agent", options.user_agent});
  if (!options.user.empty()) {
    defaults.push_back({"authorization", "Basic " + to_base64(options.user)});
  }
  if (!options.range.empty()) defaults.push_back({"range", "bytes=" + options.range});
  const auto cookies = cookie_header(options.cookies, url);
  if (!cookies) return cookies.error();
  if (!cookies->empty()) defaults.push_back({"cookie", *cookies});
  if (std::ranges::count(options.data, FetchOptions::DataForm::json, &FetchOptions::Data::form) >
      0) {
    defaults.push_back({"content-type", "application/json"});
    defaults.push_back({"accept", "application/json"});
  } else if (!options.fields.empty()) {
    defaults.push_back({"content-type", "multipart/form-data"});
  } else if (!options.data.empty() && !options.sends_data_as_query) {
    defaults.push_back({"content-type", "application/x-www-form-urlencoded"});
  }
  std::vector<Header> headers;
  for (const std::string& argument : options.headers) {
    std::vector<std::string_view> lines{argument};
    Result<std::string, FetchFailure> file = std::string();
    if (argument.starts_with('@')) {
      file = read_small_file(argument.substr(1), kMaxHeaderBytes);
      if (!file) return file.error();
      lines = split_list(*file, '\n');
    }
    for (const std::string_view line : lines) {
      if (auto failure = add_header_line(line, defaults, headers)) return std::move(*failure);
    }
  }
  headers.insert(headers.begin(), defaults.begin(), defaults.end());
  if (options.decompresses) offer_only_decoded_codings(headers);
  return headers;
}

// As in curl, a URL without a scheme is an http one.
std::string with_scheme(const std::string& url) {
  const std::size_t end = url.find_first_of(":/?#");
  const bool has_scheme = end != std::string::npos && url.compare(end, 2, ":/") == 0;
  return has_scheme ? url : "http://" + url;
}

std::optional<FetchFailure> check_combination(const FetchOptions& options) {
  const bool has_data = !options.data.empty() && !options.sends_data_as_query;
  const auto bodies = std::ranges::count(
      std::array{has_data, !options.fields.empty(), !options.upload_file.empty()}, true);
  const auto mistake = [](const char* text) { return FetchFailure{FetchStatus::usage, text}; };
  if (options.url.empty()) return mistake("no URL is given; see --help");
  if (bodies > 1) return mistake("only one of --data, --form and --upload-file can be the body");
  if (bodies > 0 && options.is_head_only) return mistake("--head cannot be used with a body");
  if (options.fails_on_status && options.fails_with_body)
    return mistake("give either --fail or --fail-with-body");
  return std::nullopt;
}

std::string usual_method(const FetchOptions& options) {
  if (options.is_head_only) return "HEAD";
  if (!options.upload_file.empty()) return "PUT";
  const bool has_data = !options.data.empty() && !options.sends_data_as_query;
  return has_data || !options.fields.empty() ? "POST" : "GET";
}

// -T adds its file's name to a URL that names a folder, and -G its data to the query.
Result<std::string, FetchFailure> complete_url(const FetchOptions& options, const Url& parsed) {
  std::string url = with_scheme(options.url);
  url.erase(std::min(url.find('#'), url.size()));
  if (!options.upload_file.empty() && options.upload_file != "-" && parsed.path.ends_with('/')) {
    const std::size_t end = std::min(url.find('?'), url.size());
    const std::string name = std::filesystem::path(options.upload_file).filename();
    url.insert(end, (url[end - 1] == '/' ? "" : "/") + percent_encode(name, "-._~"));
  }
  if (!options.sends_data_as_query) return url;
  FetchBody query;
  if (auto failure = add_data(options.data, query)) return std::move(*failure);
  if (auto failure = query.read_ahead(kMaxUrlSize)) return std::move(*failure);
  if (!query.is_whole()) {
    return FetchFailure{FetchStatus::too_large,
                        "the data passes a URL's limit of " + format_size(kMaxUrlSize)};
  }
  if (query.start().empty()) return url;
  if (!parsed.query || !parsed.query->empty()) url += parsed.query ? '&' : '?';
  return url + replace_all(query.start(), "#", "%23");
}

std::optional<FetchFailure> add_body(const FetchOptions& options, std::vector<Header>& headers,
                                     FetchBody& body) {
  if (!options.upload_file.empty()) return body.add_file(options.upload_file);
  if (options.fields.empty())
    return options.sends_data_as_query ? std::nullopt : add_data(options.data, body);
  const auto boundary = add_multipart_form(options.fields, body);
  if (!boundary) return boundary.error();
  for (Header& header : headers) {
    if (header.name == "content-type") header.value += "; boundary=" + *boundary;
  }
  return std::nullopt;
}

}  // namespace

Result<Request, FetchFailure> make_request(const FetchOptions& options, FetchBody& body) {
  if (auto mistake = check_combination(options)) return std::move(*mistake);
  const auto parsed = parse_url(with_scheme(options.url));
  if (!parsed) {
    return FetchFailure{parsed.error().other_scheme.empty() ? FetchStatus::bad_url
                                                            : FetchStatus::unsupported_scheme,
                        "the URL is invalid: " + parsed.error().message};
  }
  auto url = complete_url(options, *parsed);
  if (!url) return url.error();
  auto headers = make_headers(options, *parsed);
  if (!headers) return headers.error();
  if (auto failure = add_body(options, *headers, body)) return std::move(*failure);
  return Request{.url = std::move(*url),
                 .method = options.method.empty() ? usual_method(options) : options.method,
                 .headers = std::move(*headers),
                 .timeout = as_timeout(options.max_time),
                 .follow_redirects = options.follows_redirects,
                 .decompress = options.decompresses,
                 .window_bytes = kFetchWindow,
                 .connect_timeout = as_timeout(options.connect_timeout)};
}

Result<std::string, FetchFailure> output_path(const FetchOptions& options, const Request& request) {
  if (!options.uses_remote_name || !options.output.empty()) return options.output;
  // Not decoded, as in curl, so that it can hold no slash.
  const auto url = parse_url(request.url);
  const std::string name = url ? url->path.substr(url->path.rfind('/') + 1) : "";
  if (name.empty())
    return FetchFailure{FetchStatus::write_error, "-O needs a URL that ends in a file's name"};
  return name == "-" ? "./-" : name;
}

}  // namespace exec_server::client
