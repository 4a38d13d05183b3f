#pragma once

#include <string>
#include <string_view>

// System calls without which there is no sandbox. `step` completes "cannot ...".
namespace exec_server::client {

// Returns `result`, or throws ConfigError with errno's text if it is negative.
int must(long result, std::string_view step);

// The same for a step that a system may forbid. The error then has the cause and the cure.
int must_be_permitted(long result, std::string_view step);

// Settings of this machine that forbid namespaces.
struct NamespaceBars {
  static NamespaceBars read();

  bool is_apparmor_restricting = false;
  bool is_switched_off = false;  // kernel.unprivileged_userns_clone
  bool is_in_container = false;
};

// The likely cause of the errno `error` and its cure, as lines of text.
std::string explain_namespace_refusal(int error, const NamespaceBars& bars);

}  // namespace exec_server::client
