#include "sandbox/report/denial_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.h"

namespace exec_server::client {
namespace {

void add_flag_once(std::vector<std::string>& flags, const std::string& flag) {
  if (flags.size() < DenialList::kMaxFlags &&
      std::find(flags.begin(), flags.end(), flag) == flags.end()) {
    flags.push_back(flag);
  }
}

}  // namespace

void DenialList::add_denial(const std::string& request, const std::string& flag,
                            const std::string& reason) {
  add_line(printable(request), flag.empty() ? reason : "");
  if (!flag.empty()) add_flag_once(allow_flags_, flag);
}

void DenialList::add_missed_port(const std::string& host, std::uint16_t port) {
  add_line(fmt::format("a connection to {}:{}, a port that is not caught", printable(host), port),
           "");
  add_flag_once(port_flags_, fmt::format("--port {}", port));
}

void DenialList::add_line(const std::string& subject, const std::string& reason) {
  const auto known = std::find_if(lines_.begin(), lines_.end(),
                                  [&](const Line& line) { return line.subject == subject; });
  if (known != lines_.end()) {
    ++known->count;
  } else if (lines_.size() < kMaxShown) {
    lines_.push_back({subject, reason, 1});
  } else {
    ++not_shown_;
  }
}

std::string DenialList::report(bool is_server_private) const {
  if (lines_.empty()) return "";
  std::string text = "the command was denied:\n";
  for (const Line& line : lines_) {
    // A reason begins with its request, and may end with a block for the policy file.
    const std::string& words = line.reason.empty() ? line.subject : line.reason;
    text += line.count > 1 ? fmt::format("({} times) {}\n", line.count, words) : words + '\n';
  }
  if (not_shown_ > 0) text += fmt::format("and {} more\n", not_shown_);
  if (!allow_flags_.empty()) {
    text +=
        fmt::format("To allow that, {}: {}\n", is_server_private ? "add" : "start the server with",
                    fmt::join(allow_flags_, " "));
  }
  if (!port_flags_.empty()) {
    text += fmt::format("To put such connections to the policy, add: {}\n",
                        fmt::join(port_flags_, " "));
  }
  return text;
}

}  // namespace exec_server::client
