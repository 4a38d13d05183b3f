#pragma once

#include "http_runner/policy/subject.h"

// The requests of git's smart protocol. As for paths, each test errs toward refusing.
namespace exec_server::policy {

constexpr std::string_view kPushEndpoint = "/git-receive-pack";

// For what grants: it is one of the three, exactly as git sends it.
bool is_git_endpoint(const Subject& subject);
// For what denies: some origin could take it for a push.
bool may_be_push(const Subject& subject);

}  // namespace exec_server::policy
