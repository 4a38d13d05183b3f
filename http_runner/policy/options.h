#pragma once

#include <string>
#include <vector>

namespace exec_server::policy {

// A policy file's content, or a preset.
struct PolicyText {
  std::string file;  // for messages, and for the paths in it
  std::string text;
};

struct PolicyOptions {
  bool has_rules() const {
    return !files.empty() || !preset_names.empty() || !allowed_hosts.empty() || asks_about_rest;
  }

  std::vector<std::string> files;           // --policy
  std::vector<std::string> preset_names;    // --preset
  std::vector<PolicyText> presets;          // what those stand for on this machine
  std::vector<std::string> sandbox_writes;  // --sandbox-writes
  std::vector<std::string> allowed_hosts;   // --allow
  bool allows_upgrade = false;              // in the rules that --allow makes
  bool asks_about_rest = false;             // --ask
  bool allows_any_tunnel = false;           // if there are no rules
  std::string only_client;                  // the --label of a run
  bool is_report_only = false;              // whatever the file's `mode` is
  bool has_client_identities = false;       // without them, `clients` is an error
  bool needs_secret_values = true;          // false when nothing will be sent, as in replay
};

}  // namespace exec_server::policy
