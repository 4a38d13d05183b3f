#include "client/fetch/fetch_outcome.h"

#include <fmt/core.h>

#include <map>

#include "protocol/url.h"
#include "support/file.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

std::string redirect_url(const FetchOutcome& outcome) {
  const std::string location(header_value(outcome.headers, "location"));
  const auto base = parse_url(outcome.url);
  if (outcome.status / 100 != 3 || location.empty() || !base) return "";
  const auto target = parse_url(location, &*base);
  return target ? target->to_string() : location;
}

std::map<std::string_view, std::string> variables_of(const FetchOutcome& outcome,
                                                     const Request& request) {
  const auto seconds = [](Duration span) { return std::chrono::duration<double>(span).count(); };
  const auto speed = [&](std::uint64_t bytes) {
    return fmt::format("{:.0f}",
                       static_cast<double>(bytes) / std::max(seconds(outcome.total_time), 1e-6));
  };
  return {
      {"http_code", fmt::format("{:03}", outcome.status)},
      {"response_code", fmt::format("{:03}", outcome.status)},
      {"content_type", std::string(header_value(outcome.headers, "content-type"))},
      {"method", request.method},
      {"url", request.url},
      {"url_effective", outcome.url.empty() ? request.url : outcome.url},
      {"redirect_url", redirect_url(outcome)},
      {"size_download", std::to_string(outcome.bytes_received)},
      {"size_upload", std::to_string(outcome.bytes_sent)},
      {"speed_download", speed(outcome.bytes_received)},
      {"speed_upload", speed(outcome.bytes_sent)},
      {"time_starttransfer", fmt::format("{:.6f}", seconds(outcome.time_to_head))},
      {"time_total", fmt::format("{:.6f}", seconds(outcome.total_time))},
      {"exitcode", std::to_string(outcome.failure ? static_cast<int>(outcome.failure->status) : 0)},
      {"errormsg", outcome.failure ? outcome.failure->message : ""}};
}

// The text between `opening`, if `format` begins with that, and the next closing brace.
std::optional<std::string_view> take_braced(std::string_view& format, std::string_view opening) {
  const std::size_t end = format.starts_with(opening) ? format.find('}') : std::string_view::npos;
  if (end == std::string_view::npos) return std::nullopt;
  return std::exchange(format, format.substr(end + 1)).substr(opening.size(), end - opening.size());
}

char take_character(std::string_view& format) {
  using Escape = std::pair<std::string_view, char>;
  for (const auto& [text, meaning] :
       {Escape{"\\n", '\n'}, Escape{"\\r", '\r'}, Escape{"\\t", '\t'}, Escape{"%%", '%'}}) {
    if (!format.starts_with(text)) continue;
    format.remove_prefix(text.size());
    return meaning;
  }
  return std::exchange(format, format.substr(1))[0];
}

}  // namespace

void write_out(std::string_view format, const FetchOutcome& outcome, const Request& request,
               const std::string& output_path, std::size_t retries) {
  auto variables = variables_of(outcome, request);
  variables["filename_effective"] = output_path;
  variables["num_retries"] = std::to_string(retries);
  int fd = STDOUT_FILENO;
  std::string text;
  while (!format.empty()) {
    if (const auto header = take_braced(format, "%header{")) {
      text += header_value(outcome.headers, to_lower(*header));
    } else if (const auto name = take_braced(format, "%{"); !name) {
      text += take_character(format);
    } else if (const auto found = variables.find(*name); found != variables.end()) {
      text += found->second;
    } else if (name == "stdout" || name == "stderr") {
      write_all(std::exchange(fd, name == "stdout" ? STDOUT_FILENO : STDERR_FILENO),
                std::exchange(text, {}));
    } else if (name == "onerror") {
      if (!outcome.failure) break;
    } else {
      write_all(STDERR_FILENO,
                fmt::format("exec-server fetch: -w has no variable `{}`\n", printable(*name)));
    }
  }
  write_all(fd, text);
}

}  // namespace exec_server::client
