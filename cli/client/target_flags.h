#pragma once

#include "cli/flags/flags.h"
#include "client/session/messages.h"
#include "client/session/server_target.h"

// What the commands have in common.
namespace exec_server::client {

constexpr int kUsageStatus = 2;

void add_target_flags(
    Flags& flags, ClientOptions& options,
    const std::string& server_help = "ws://, wss:// or unix:// (default: $EXEC_SERVER_URL)");

// Throws Error with the kind `configuration`.
ServerTarget target_from_flags(const ClientOptions& options);

// One line on stderr. The message may hold a server's text.
void print_error(std::string_view command, std::string_view message);

}  // namespace exec_server::client
