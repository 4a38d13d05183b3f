#include "exec_server/session/descriptions.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace exec_server {
namespace {

nlohmann::ordered_json describe_environment(const Services& services) {
  auto capabilities = nlohmann::ordered_json::object();
  // Codex stops sending tokens of its own when it sees this.
  if (services.offers_named_secrets) capabilities["httpHeaderEnvVars"] = true;
  // We run no shell, but Codex refuses an environment that names none.
  return {{"shell", {{"name", "sh"}, {"path", "/bin/sh"}}},
          {"executorVersion", EXEC_SERVER_VERSION},
          {"capabilities", capabilities}};
}

}  // namespace

std::string environment_info(const Services& services) {
  return describe_environment(services).dump();
}

std::string initialize_result(const Services& services, const std::string& session_id) {
  const nlohmann::ordered_json result = {
      {"sessionId", session_id},
      {"environmentInfo", describe_environment(services)},
      {"extensions", {"cancel", "decompress", "idleTimeout", "window"}},
      {"limits", {{"maxMessageSize", services.limits.max_message_size}}}};
  return result.dump();
}

RpcError missing_method(std::string_view method) {
  // Codex probes every environment for files, and takes any other error as fatal.
  if (method == "fs/getMetadata") {
    return {rpc_code::kNotFound, "not found: this exec-server has no files"};
  }
  // Codex shows this text to its model, which can act on it.
  if (method.starts_with("fs/") || method.starts_with("process/")) {
    return {rpc_code::kMethodNotFound,
            fmt::format("`{}` is not available: this exec-server only makes HTTP requests. Use "
                        "the local environment (environment_id \"local\") for commands and files.",
                        printable(method))};
  }
  return {rpc_code::kMethodNotFound, fmt::format("unknown method `{}`", printable(method))};
}

}  // namespace exec_server
