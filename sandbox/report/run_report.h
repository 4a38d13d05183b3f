#pragma once

#include <set>

#include "door/door.h"
#include "sandbox/report/denial_list.h"
#include "sandbox/report/learned_policy.h"
#include "support/paths.h"

namespace exec_server::client {

// For the user of a command that has failed.
std::string describe_confinement(const std::filesystem::path& project,
                                 const std::vector<std::string>& withheld_variables);

// Gathers what a command requested, for the list of denials and for --learn.
class RunReport {
 public:
  RunReport() = default;
  RunReport(const RunReport&) = delete;
  ~RunReport();  // removes a policy file that was never written

  // Takes the name now, so that no command runs in vain. Throws ConfigError if the file exists.
  void learn_into(const std::string& path);

  // Returns a line for the user if this is the first refusal at its host.
  std::string add(const DoorEvent& event);
  void add_missed_port(const std::string& host, std::uint16_t port);

  std::string denials(bool is_server_private) const { return denials_.report(is_server_private); }
  // Does nothing without learn_into(). Returns notes for the user. Throws ConfigError.
  std::vector<std::string> write_policy(const LearnedPolicy::IsPrivateName& is_private,
                                        const UntrustedPlaces& places);

 private:
  void learn(const DoorEvent& event);
  void learn_tunnel(const Url& url);

  DenialList denials_;
  std::set<std::string> refused_hosts_;
  LearnedPolicy learned_;
  std::string policy_path_;
  UniqueFd policy_file_;
  bool has_missed_tunnel_ = false;
};

}  // namespace exec_server::client
