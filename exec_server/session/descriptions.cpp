#include "exec_server/session/descriptions.h"

#include <fmt/core.h>

#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server {

std::string environment_info(const Services& services) {
  Buffer out;
  JsonWriter json(out);
  // We run no shell, but Codex refuses an environment that names none.
  json.object().key("shell").raw(R"({"name":"sh","path":"/bin/sh"})");
  json.key("executorVersion").text(EXEC_SERVER_VERSION).key("capabilities").object();
  // Codex stops sending tokens of its own when it sees this.
  if (services.offers_named_secrets) json.key("httpHeaderEnvVars").boolean(true);
  json.end().end();
  return std::string(out.view());
}

std::string initialize_result(const Services& services, const std::string& session_id,
                              const std::string& acp_id, bool is_posted) {
  const std::size_t max_message_size =
      std::min(services.limits.max_message_size, is_posted ? kMaxPostSize : SIZE_MAX);
  Buffer out;
  JsonWriter json(out);
  json.object().key("sessionId").text(session_id);
  if (!acp_id.empty()) json.key("connectionId").text(acp_id);
  json.key("environmentInfo").raw(environment_info(services));
  json.key("extensions").raw(R"(["cancel","decompress","idleTimeout","window"])");
  json.key("limits").object().key("maxMessageSize").number(max_message_size);
  json.end().end();
  return std::string(out.view());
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
