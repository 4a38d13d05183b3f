#include "sandbox/report/run_report.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "sandbox/system_call.h"
#include "support/text.h"

namespace exec_server::client {

RunReport::~RunReport() {
  if (policy_file_) ::unlink(policy_path_.c_str());
}

void RunReport::learn_into(const std::string& path) {
  policy_path_ = path;
  policy_file_.reset(must(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                          fmt::format("make the new file {} for --learn", printable(path))));
}

void RunReport::add(const DoorEvent& event) {
  if (event.error != nullptr && event.error->kind() == ErrorKind::denied) {
    denials_.add_denial(event.method + " " + event.url.without_query(), event.error->allow_flag(),
                        replace_all(event.error->what(), "http/request failed: ", ""));
  } else if (event.is_refused_mcp) {
    denials_.add_denial(
        "an MCP call to " + event.url.without_query() + ", which --audit-log would name", "", "");
  } else if (policy_file_) {
    learned_.add(event.method, event.url, event.is_upgrade);
    if (event.request_headers == nullptr) return;
    // A policy judges these methods too.
    for (const char* name : {"x-http-method-override", "x-http-method", "x-method-override"}) {
      for (const std::string& method : header_items(*event.request_headers, name)) {
        if (!equals_ignoring_case(method, "CONNECT")) learned_.add(method, event.url, false);
      }
    }
  }
}

void RunReport::add_missed_port(const std::string& host, std::uint16_t port) {
  denials_.add_missed_port(host, port);
}

std::optional<exec_server::Error> RunReport::write_policy(
    const LearnedPolicy::IsPrivateName& is_private) {
  if (!policy_file_) return std::nullopt;
  if (const int error = write_all(policy_file_.get(), learned_.to_toml(is_private))) {
    return {{fmt::format("cannot write {}: {}", policy_path_, describe_errno(error))}};
  }
  policy_file_.reset();
  return std::nullopt;
}

}  // namespace exec_server::client
