#include "sandbox/report/run_report.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "http_runner/inspect/mcp/request_reader.h"
#include "sandbox/report/fitting_presets.h"
#include "sandbox/system_call.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

std::vector<McpCall> calls_in(std::string_view body) {
  if (body.empty()) return {};
  JsonReader reader(mcp::kRequestRules);
  mcp::Reading reading = mcp::read_request({.method = "POST", .body = body}, reader);
  return reading.is_json_rpc ? std::move(reading.calls) : std::vector<McpCall>();
}

}  // namespace

std::string describe_confinement(const std::filesystem::path& project,
                                 const std::vector<std::string>& withheld_variables) {
  constexpr std::size_t kMaxNamed = 5;
  std::string variables;
  for (std::size_t i = 0; i < withheld_variables.size() && i <= kMaxNamed; ++i) {
    variables += i < kMaxNamed ? ", $" + printable(withheld_variables[i])
                               : fmt::format(", {} more variables", withheld_variables.size() - i);
  }
  return fmt::format(
      "the command was kept from your own home{}, the host's sockets and the files outside {}, and "
      "from changing git's hooks and settings.\n"
      "If it needs one, add --read PATH, --write PATH, --socket PATH or --env NAME",
      variables, project.empty() ? "the system's folders" : printable(project.native()));
}

RunReport::~RunReport() {
  if (policy_file_) ::unlink(policy_path_.c_str());
}

void RunReport::learn_into(const std::string& path) {
  policy_path_ = path;
  policy_file_.reset(must(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                          fmt::format("make the new file {} for --learn", printable(path))));
}

std::string RunReport::add(const DoorEvent& event) {
  std::string reason;
  if (event.needs_tunnel) {
    learn_tunnel(event.url);
  } else if (event.error != nullptr && event.error->kind() == ErrorKind::denied) {
    const std::string request = event.method + " " + event.url.without_query();
    const std::string& flag = event.error->allow_flag();
    reason = replace_all(event.error->what(), "http/request failed: ", "");
    denials_.add_denial(request, flag, reason);
    if (event.method == "CONNECT") learn_tunnel(event.url);
    if (!flag.empty())
      reason = fmt::format("{} is denied by the policy; it needs {}", printable(request), flag);
  } else if (!event.refusal.empty()) {
    reason = printable(event.refusal, kKiB);
    denials_.add_denial(std::string(event.refusal), "", reason);
  } else if (policy_file_) {
    learn(event);
  }
  const bool is_news = !reason.empty() && refused_hosts_.size() < DenialList::kMaxFlags &&
                       refused_hosts_.insert(event.url.host).second;
  return is_news ? replace_all(trim(reason), "\n", " ") : "";
}

void RunReport::learn(const DoorEvent& event) {
  learned_.add(event.method, event.url, event.is_upgrade, calls_in(event.request_body));
  if (event.request_headers == nullptr) return;
  // A policy judges these methods too.
  for (const char* name : {"x-http-method-override", "x-http-method", "x-method-override"}) {
    for (const std::string& method : header_items(*event.request_headers, name)) {
      if (!equals_ignoring_case(method, "CONNECT")) learned_.add(method, event.url, false);
    }
  }
}

void RunReport::add_missed_port(const std::string& host, std::uint16_t port) {
  denials_.add_missed_port(host, port);
  if (const auto url = parse_url(fmt::format("https://{}:{}", host, port))) learn_tunnel(*url);
}

void RunReport::learn_tunnel(const Url& url) {
  if (!policy_file_) return;
  learned_.add("CONNECT", url, false);
  has_missed_tunnel_ = true;
}

std::vector<std::string> RunReport::write_policy(const LearnedPolicy::IsPrivateName& is_private,
                                                 const UntrustedPlaces& places) {
  if (!policy_file_) return {};
  std::vector<std::string> notes;
  std::string text = "# What one command requested under `exec-server run --learn`.\n";
  if (const std::string presets = describe_fitting_presets(learned_.samples(), places);
      !presets.empty()) {
    text += fmt::format("# {}.\n", presets);
    notes.push_back(presets);
  }
  if (has_missed_tunnel_) {
    notes.push_back(fmt::format(
        "{} has a tunnel for each connection that was not HTTP, or whose port was not caught. "
        "To learn what the command does after those, pass it as --policy beside --learn",
        printable(policy_path_)));
  }
  errno = write_all(policy_file_.get(), text + learned_.to_toml(is_private));
  must(errno == 0 ? 0 : -1, "write " + policy_path_);
  policy_file_.reset();
  return notes;
}

}  // namespace exec_server::client
