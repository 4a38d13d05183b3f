#pragma once

#include "door/door.h"
#include "sandbox/report/denial_list.h"
#include "sandbox/report/learned_policy.h"

namespace exec_server::client {

// Gathers what a command requested, for the list of denials and for --learn.
class RunReport {
 public:
  RunReport() = default;
  RunReport(const RunReport&) = delete;
  ~RunReport();  // removes a policy file that was never written

  // Takes the name now, so that no command runs in vain. Throws ConfigError if the file exists.
  void learn_into(const std::string& path);

  void add(const DoorEvent& event);
  void add_missed_port(const std::string& host, std::uint16_t port);

  std::string denials(bool is_server_private) const { return denials_.report(is_server_private); }
  // Does nothing without learn_into().
  std::optional<exec_server::Error> write_policy(const LearnedPolicy::IsPrivateName& is_private);

 private:
  DenialList denials_;
  LearnedPolicy learned_;
  std::string policy_path_;
  UniqueFd policy_file_;
};

}  // namespace exec_server::client
