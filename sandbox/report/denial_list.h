#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace exec_server::client {

// What a command was refused, for the user to read when it has ended.
class DenialList {
 public:
  static constexpr std::size_t kMaxShown = 20;  // further requests are only counted
  static constexpr std::size_t kMaxFlags = 200;

  // `request` is a method and a URL. `flag` would lift the denial; if there is none, `reason` is
  // shown.
  void add_denial(const std::string& request, const std::string& flag, const std::string& reason);
  void add_missed_port(const std::string& host, std::uint16_t port);

  // Lines of text, or nothing if nothing was refused.
  std::string report(bool is_server_private) const;

 private:
  struct Line {
    std::string subject;
    std::string reason;
    std::size_t count = 0;
  };

  void add_line(const std::string& subject, const std::string& reason);

  std::vector<Line> lines_;
  std::size_t not_shown_ = 0;
  std::vector<std::string> allow_flags_;
  std::vector<std::string> port_flags_;
};

}  // namespace exec_server::client
